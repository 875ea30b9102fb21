"""Scenes with photographic textures, backdrops and meshes. They supply the depth head's training images."""
