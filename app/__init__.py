"""The online half of Segue. It never imports `training` or torch."""
