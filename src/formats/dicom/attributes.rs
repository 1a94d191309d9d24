//! Looking up a frame's attributes, which a multi-frame file spreads over three levels.

use dicom_core::{Tag, VR};
use dicom_dictionary_std::tags;
use dicom_object::InMemDicomObject;
use dicom_object::mem::InMemElement;

/// Data sets to search, the most specific first.
pub struct Attributes<'a>(Vec<&'a InMemDicomObject>);

fn items(set: &InMemDicomObject, tag: Tag) -> &[InMemDicomObject] {
    set.get(tag).and_then(|element| element.items()).unwrap_or_default()
}

impl<'a> Attributes<'a> {
    pub fn of_file(file: &'a InMemDicomObject) -> Self {
        Self(vec![file])
    }

    /// A functional group is a sequence of one item. Public groups come before a vendor's copies of them.
    pub fn of_frame(file: &'a InMemDicomObject, frame: usize) -> Self {
        let own = items(file, tags::PER_FRAME_FUNCTIONAL_GROUPS_SEQUENCE).get(frame);
        let shared = items(file, tags::SHARED_FUNCTIONAL_GROUPS_SEQUENCE).first();
        let groups = |private: bool| {
            let elements = own.into_iter().chain(shared).flat_map(InMemDicomObject::iter);
            elements
                .filter(move |element| (element.header().tag.group() % 2 == 1) == private)
                .filter_map(|group| group.items()?.first())
        };
        Self(groups(false).chain([file]).chain(groups(true)).collect())
    }

    fn get(&self, tag: Tag) -> Option<&'a InMemElement> {
        self.0.iter().find_map(|set| set.get(tag))
    }

    /// The value on one line without its padding, or empty.
    pub fn text(&self, tag: Tag) -> String {
        let text = self.get(tag).and_then(|element| element.to_str().ok()).unwrap_or_default();
        text.replace(char::is_control, " ").trim().to_owned()
    }

    pub fn numbers<const N: usize>(&self, tag: Tag) -> Option<[f64; N]> {
        let values = self.get(tag)?.to_multi_float64().ok()?;
        values.first_chunk().copied().filter(|values| values.iter().all(|value| value.is_finite()))
    }

    pub fn number(&self, tag: Tag) -> Option<f64> {
        self.numbers(tag).map(|[value]| value)
    }

    pub fn count(&self, tag: Tag) -> Option<usize> {
        self.number(tag).map(|value| value as usize)
    }

    /// A vendor's 32-bit float, which is bare bytes in a file that does not state value representations.
    pub fn private_float(&self, tag: Tag) -> Option<f64> {
        let element = self.get(tag)?;
        if element.vr() == VR::FL {
            return self.number(tag);
        }
        Some(f32::from_le_bytes(element.to_bytes().ok()?.as_ref().try_into().ok()?).into())
    }

    pub fn first_item(&self, tag: Tag) -> Option<Attributes<'a>> {
        self.get(tag)?.items()?.first().map(Self::of_file)
    }
}
