"""From folders of image files to feature vectors."""
