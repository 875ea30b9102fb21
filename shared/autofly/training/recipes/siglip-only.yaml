# The paper's comparison of vision encoders.
extends: base
vision: [siglip-base]
