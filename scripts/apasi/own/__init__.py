"""The files that users bring: photos, manifests, pairs and templates."""
