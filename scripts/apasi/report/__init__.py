"""What people read: results/<study>."""
