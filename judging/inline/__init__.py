"""What a model gives annotators as they label: the judge's verdict, and a hint on request."""
