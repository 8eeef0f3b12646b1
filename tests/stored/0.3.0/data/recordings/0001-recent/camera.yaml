image_width: 320
image_height: 240
camera_name: camera
camera_matrix:
  rows: 3
  cols: 3
  data: [233.71110336853744, 0.0, 158.06106526405355, 0.0, 233.71110336853744, 113.24369145849708, 0.0, 0.0, 1.0]
distortion_model: plumb_bob
distortion_coefficients:
  rows: 1
  cols: 5
  data: [0.003239735861144476, -0.0005800802368583571, 0.0, 0.0, 0.00013281935492692162]
rectification_matrix:
  rows: 3
  cols: 3
  data: [1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0]
projection_matrix:
  rows: 3
  cols: 4
  data: [233.71110336853744, 0.0, 158.06106526405355, 0.0, 0.0, 233.71110336853744, 113.24369145849708, 0.0, 0.0, 0.0, 1.0, 0.0]
lens_sigmas:
  rows: 1
  cols: 3
  data: [0.02396585136398008, 0.0562386900084068, 0.008851851041639358]
