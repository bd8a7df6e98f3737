"""What outlives a job: completed PdfJobs, the store's records, and the proof of each send."""
