image_width: 320
image_height: 240
camera_name: camera
camera_matrix:
  rows: 3
  cols: 3
  data: [230.03920664749535, 0.0, 158.3791024412424, 0.0, 230.03920664749535, 117.28749507588839, 0.0, 0.0, 1.0]
distortion_model: plumb_bob
distortion_coefficients:
  rows: 1
  cols: 5
  data: [0.00010698220371894505, -1.9498164239597957e-05, 0.0, 0.0, 4.447503587985643e-06]
rectification_matrix:
  rows: 3
  cols: 3
  data: [1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0]
projection_matrix:
  rows: 3
  cols: 4
  data: [230.03920664749535, 0.0, 158.3791024412424, 0.0, 0.0, 230.03920664749535, 117.28749507588839, 0.0, 0.0, 0.0, 1.0, 0.0]
lens_sigmas:
  rows: 1
  cols: 3
  data: [0.01917592499454203, 0.03606864621820026, 0.005604190934324426]
