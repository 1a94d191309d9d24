"""Long checks of the built program against PyTorch, nibabel, FreeSurfer and dcm2niix. See docs/testing.md."""
