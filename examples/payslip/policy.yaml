apiVersion: pdfjob.dev/v1
kind: RedactionPolicy
metadata:
  name: payslips
spec:
  detectors:
    [person, address, email, phone, birthdate, ssn, passport, id, card, iban, account, face, signature, barcode]
  styles:
    # A letting agent can tell two applicants apart, and match a payslip to a statement.
    person: Pseudonym
    address: Pseudonym
    account: Pseudonym
    iban: Last4
    card: Last4
    default: Label
