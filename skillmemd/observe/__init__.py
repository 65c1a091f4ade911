"""Sources of evidence: files, transcripts, processes and sessions."""
