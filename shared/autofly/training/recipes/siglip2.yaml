# The paper's comparison of vision encoders.
extends: base
vision: [dinov2-small, siglip2-base]
