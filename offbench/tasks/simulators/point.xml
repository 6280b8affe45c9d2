<mujoco model="maze2d">
  <option timestep="0.01" gravity="0 0 0" iterations="20"/>
  <worldbody>
    <body name="point" pos="1.2 1.2 0">
      <joint name="row" type="slide" axis="1 0 0" damping="1"/>
      <joint name="column" type="slide" axis="0 1 0" damping="1"/>
      <geom size="0.1" density="1000" condim="1" margin="0.002" rgba="0.4 0.9 1 1"/>
    </body>
  </worldbody>
  <actuator>
    <motor joint="row" gear="100" ctrlrange="-1 1"/>
    <motor joint="column" gear="100" ctrlrange="-1 1"/>
  </actuator>
</mujoco>
