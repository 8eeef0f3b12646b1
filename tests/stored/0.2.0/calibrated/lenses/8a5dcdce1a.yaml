# Field of view  80.0 +/- 0.2 degrees at 320x240
# Focal length   208.9 px +/- 0.3%
# Off centre by  +4.0, -3.0 px +/- 0.5
# Distortion     plumb_bob -0.1382 0.0218 0.0000 0.0000 -0.0018
# From 52 views over 397 degrees, which closed a circle. Each range is two standard deviations.
image_width: 320
image_height: 240
camera_name: camera
camera_matrix:
  rows: 3
  cols: 3
  data: [208.8971600850377, 0.0, 163.48417252158296, 0.0, 208.8971600850377, 116.47681838636129, 0.0, 0.0, 1.0]
distortion_model: plumb_bob
distortion_coefficients:
  rows: 1
  cols: 5
  data: [-0.13819532211536295, 0.021776040510943194, 0.0, 0.0, -0.0018065654377962988]
rectification_matrix:
  rows: 3
  cols: 3
  data: [1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0]
projection_matrix:
  rows: 3
  cols: 4
  data: [208.8971600850377, 0.0, 163.48417252158296, 0.0, 0.0, 208.8971600850377, 116.47681838636129, 0.0, 0.0, 0.0, 1.0, 0.0]
