"""The forward pass: convolution, rectification and average pooling, from images to votes.

`batch` runs 64 images at once, one to a vector lane. `single_image` fills the lanes with positions
or transforms instead, so that one image does not cost as much as 64. Both are built from the pieces
in `kernels`, and give the same votes to the last bit.
"""
