"""What saved training steps use: losses, gradients, optimisers and fake quantisation.

The modules stand alone. A step runs `losses`, then the `*_gradients` modules, then `optimizers`.
The gradients of convolution, normalisation and resizing are in `nn` and `image`.
"""
