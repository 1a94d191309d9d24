/// One of several parts of a job, which take its items in turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    /// From 1.
    pub number: usize,
    pub count: usize,
}

impl Shard {
    pub const WHOLE: Self = Self { number: 1, count: 1 };

    /// Its own among so many items.
    pub fn items(self, total: usize) -> impl Iterator<Item = usize> {
        (self.number - 1..total).step_by(self.count)
    }
}

impl std::str::FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parsed =
            |(number, count): (&str, &str)| Some(Self { number: number.parse().ok()?, count: count.parse().ok()? });
        let is_sound = |shard: &Self| (1..=shard.count).contains(&shard.number) && shard.count <= 1_000_000;
        text.split_once('/')
            .and_then(parsed)
            .filter(is_sound)
            .ok_or("write it like 2/4, for the second of four; the first is 1")
    }
}
