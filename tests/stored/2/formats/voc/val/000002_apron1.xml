<annotation>
  <filename>000002_apron1.png</filename>
  <size>
    <width>96</width>
    <height>96</height>
    <depth>3</depth>
  </size>
</annotation>
