image_width: 320
image_height: 240
camera_name: camera
camera_matrix:
  rows: 3
  cols: 3
  data: [230.49581574105923, 0.0, 159.26287538852495, 0.0, 230.49581574105923, 115.66160702201172, 0.0, 0.0, 1.0]
distortion_model: plumb_bob
distortion_coefficients:
  rows: 1
  cols: 5
  data: [-0.002812505489484823, 0.0005213507639207621, 0.0, 0.0, -0.00011884114491352374]
rectification_matrix:
  rows: 3
  cols: 3
  data: [1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0]
projection_matrix:
  rows: 3
  cols: 4
  data: [230.49581574105923, 0.0, 159.26287538852495, 0.0, 0.0, 230.49581574105923, 115.66160702201172, 0.0, 0.0, 0.0, 1.0, 0.0]
lens_sigmas:
  rows: 1
  cols: 3
  data: [0.02066751081929066, 0.040112612144655134, 0.006311573755598312]
