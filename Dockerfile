# One image for the operator, the workers and the gateway. It writes only to TMPDIR and to the store.
# tests/release/test_install.py runs the RUN lines of the stage `build`.
ARG BASE=python:3.11-slim-bookworm

FROM ${BASE} AS uv
RUN pip install --no-cache-dir uv

FROM uv AS build
ARG EXTRAS=all
# Nothing can write bytecode later.
ENV UV_COMPILE_BYTECODE=1 UV_PYTHON_DOWNLOADS=never
WORKDIR /src
COPY . .
RUN uv build --wheel --out-dir dist
RUN uv venv /opt/pdfjob \
    && uv pip install --python /opt/pdfjob --constraint constraints.txt "$(ls dist/*.whl)[${EXTRAS}]"

FROM build AS fonts
# Noto, for emoji and for other scripts than Latin, Greek and Cyrillic: the same files that the command line fetches.
RUN /opt/pdfjob/bin/python -c "from pdfjob_documents.render.font_packages import install_all; install_all()"

FROM ${BASE} AS system
# Tesseract's data for scans and photos, of which PDFJOB_OCR_LANGUAGES chooses; Pango and HarfBuzz for HTML templates.
# The wheels of OpenCV and onnxruntime need only libstdc++ and zlib, which the base has.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends \
        tesseract-ocr-eng tesseract-ocr-deu tesseract-ocr-fra tesseract-ocr-spa \
        libpango-1.0-0 libpangoft2-1.0-0 libharfbuzz-subset0 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 65532 --user-group --no-create-home --shell /usr/sbin/nologin pdfjob

FROM system
COPY --from=fonts /opt/pdfjob /opt/pdfjob
ENV PATH=/opt/pdfjob/bin:${PATH} PYTHONDONTWRITEBYTECODE=1 PYTHONUNBUFFERED=1
# A number, or the kubelet cannot tell that it is not root.
USER 65532:65532
ENTRYPOINT ["pdfjob"]
CMD ["--help"]
