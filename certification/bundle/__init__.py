"""The export bundle: every label with its provenance, and all that a reviewer needs to check the certificate."""
