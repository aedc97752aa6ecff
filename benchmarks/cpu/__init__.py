"""The CPU apps beside the libraries that people use today."""
