"""Pictures of clips and of results, and the page that gathers them."""
