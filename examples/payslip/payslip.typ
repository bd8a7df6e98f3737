// A payslip on which everything is made up.
#let navy = rgb("#17375e")
#let grey = rgb("#5b6470")
#let tint = rgb("#f1f2f4")
#set page(width: 460pt, height: auto, margin: 24pt)
#set text(font: "Source Sans Pro", size: 10.5pt, fill: rgb("#1c1c20"))

#let facts(..cells) = grid(
  columns: (auto, 1fr), column-gutter: 14pt, row-gutter: 8pt,
  ..cells.pos().chunks(2).map(((label, value)) => (text(fill: grey, label), value)).flatten(),
)
#let amounts(heading, ..cells) = table(
  columns: (1fr, auto), align: (left, right), inset: (x: 6pt, y: 5pt), stroke: none,
  fill: (_, row) => if row == 0 { navy },
  text(fill: white, strong(heading)), text(fill: white)[*£*],
  ..cells.pos().slice(0, -2),
  table.hline(stroke: 0.5pt + grey),
  ..cells.pos().slice(-2).map(strong),
)

#grid(
  columns: (1fr, auto), align: (left, right), row-gutter: 7pt,
  text(17pt, navy)[*Northgate Logistics Ltd*], text(17pt, navy)[*PAYSLIP*],
  text(grey)[Warehousing and distribution], text(grey)[May 2026],
)
#line(length: 100%, stroke: 1.2pt + navy)

#grid(
  columns: (1fr, 1.35fr), column-gutter: 14pt,
  par(leading: 7pt)[Ms Harriet Okafor \ 27 Larkspur Close \ Leeds LS6 4QT \ #"h.okafor@example.org"],
  facts(
    [Employee number], [E-204817],
    [National Insurance no.], [QQ 12 34 56 C],
    [Date of birth], [14 March 1991],
    [Pay date], [29 May 2026],
  ),
)
#v(4pt)
#grid(
  columns: (1fr, 1fr), column-gutter: 14pt,
  amounts(
    [Payments], [Basic salary], [3,150.00], [Overtime], [212.40], [Travel allowance], [85.00],
    [Total payments], [3,447.40],
  ),
  amounts(
    [Deductions], [Income tax], [448.40], [National Insurance], [191.95], [Pension], [157.50],
    [Total deductions], [797.85],
  ),
)
#v(4pt)
#grid(
  columns: (1fr, auto), column-gutter: 14pt, align: horizon,
  facts(
    [Account holder], [OKAFOR, HARRIET],
    [Account number], [31926819],
    [IBAN], [GB29 NWBK 6016 1331 9268 19],
  ),
  box(fill: tint, inset: 11pt, radius: 3pt)[Net pay #h(12pt) #text(16pt)[*£2,649.55*]],
)
#v(4pt)
#line(length: 100%, stroke: 0.5pt + grey)
#set par(leading: 7pt)
Your overtime was approved by Daniel Whitmore. The net pay reaches account 3192 6819 on 29 May 2026. If anything
is wrong, Ms Okafor, please call Daniel on 0113 496 0721.
