"""QC, follow-up of hits, and the pipeline from files to findings."""
