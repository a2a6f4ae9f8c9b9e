"""Models: the plug-in interface, the built-in kinds, the components that they share, and the model file format."""
