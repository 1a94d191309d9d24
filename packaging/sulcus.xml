<?xml version="1.0" encoding="UTF-8"?>
<mime-info xmlns="http://www.freedesktop.org/standards/shared-mime-info">
  <mime-type type="image/x-nifti">
    <comment>NIfTI scan</comment>
    <icon name="sulcus"/>
    <glob pattern="*.nii"/>
    <glob pattern="*.nii.gz"/>
  </mime-type>
  <mime-type type="image/x-mgh">
    <comment>FreeSurfer scan</comment>
    <icon name="sulcus"/>
    <glob pattern="*.mgh"/>
    <glob pattern="*.mgz"/>
  </mime-type>
</mime-info>
