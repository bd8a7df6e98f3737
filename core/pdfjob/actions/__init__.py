"""What a person can do to a job or to a subject's record, and the rules for each.

The command line and the gateway share these, so nothing here prints or knows of a flag. An action returns what it did.
It raises an `ActionRefused` if a rule forbids it, and a `Problem` for a reason that can also befall a job, such as a
hold or an outage. `by` is the user name that the record keeps; the caller has established it.
"""
