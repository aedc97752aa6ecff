"""What MkDocs runs as it builds the manual. mkdocs.yml names the hooks."""
