apiVersion: pdfjob.dev/v1
kind: RedactionPolicy
metadata:
  name: rental-applications
spec:
  # No `date`: it would also take the dates of the lease and the payslips. `birthdate` takes dates of birth alone.
  detectors:
    [person, address, email, phone, birthdate, ssn, passport, id, card, iban, account, face, signature, barcode]
  scannedPages: OCR
  limits: {maxPages: 200}
