"""Lists of pairs: manifests and rated databases."""
