"""Training of the view gate, which classifies the view of an image and locates the chest in it."""
