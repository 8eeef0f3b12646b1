"""ROS 1 bags, ROS 2 bags and MCAP files as footage. It needs the `ros` extra."""
