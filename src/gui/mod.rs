pub fn run(
    _: Vec<std::path::PathBuf>,
    _: Option<std::path::PathBuf>,
    _: crate::pipeline::Choices,
) -> crate::base::Result<()> {
    Ok(())
}
