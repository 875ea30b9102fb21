# The depth head of `small`, from rendered images. Give the asset directory with --assets.
init: small
depth_head: {}
image_count: 8000
steps: 4000
batch_size: 16
learning_rate: 0.002
