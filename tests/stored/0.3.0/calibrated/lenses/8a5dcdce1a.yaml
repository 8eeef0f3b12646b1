# Field of view  79.8 +/- 2.5 degrees at 320x240
# Focal length   210.5 px +/- 4.0%
# Off centre by  +3.9, -2.4 px +/- 4.6
# Distortion     plumb_bob -0.1590 0.0496 0.0000 0.0000 -0.0101
# From 14 views over 84 degrees. Each range is two standard deviations.
# No circle closed, so the lens will be refined in flight. A full circle gives a surer one.
image_width: 320
image_height: 240
camera_name: camera
camera_matrix:
  rows: 3
  cols: 3
  data: [210.47568356755505, 0.0, 163.37305768481542, 0.0, 210.47568356755505, 117.0708777423132, 0.0, 0.0, 1.0]
distortion_model: plumb_bob
distortion_coefficients:
  rows: 1
  cols: 5
  data: [-0.15901851054800162, 0.04959590645136601, 0.0, 0.0, -0.010067176180711818]
rectification_matrix:
  rows: 3
  cols: 3
  data: [1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0]
projection_matrix:
  rows: 3
  cols: 4
  data: [210.47568356755505, 0.0, 163.37305768481542, 0.0, 0.0, 210.47568356755505, 117.0708777423132, 0.0, 0.0, 0.0, 1.0, 0.0]
lens_sigmas:
  rows: 1
  cols: 3
  data: [0.015857286720094857, 0.0340161085070579, 0.00724824384193517]
