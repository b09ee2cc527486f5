"""Answers that were saved before the judge had replied are compared with its verdict when that comes."""
