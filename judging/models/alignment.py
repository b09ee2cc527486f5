"""What judge alignment keeps."""
