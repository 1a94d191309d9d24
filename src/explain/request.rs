use crate::base::{Error, Result};
use crate::models::{Architecture, Model};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    GradCam,
    HiResCam,
    Saliency,
}

impl Method {
    pub const ALL: [Self; 3] = [Self::GradCam, Self::HiResCam, Self::Saliency];

    /// As the command line and file names spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::GradCam => "gradcam",
            Self::HiResCam => "hirescam",
            Self::Saliency => "saliency",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|method| method.name() == name)
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::GradCam => "Grad-CAM",
            Self::HiResCam => "HiResCAM",
            Self::Saliency => "Saliency",
        }
    }

    pub fn uses_layer(self) -> bool {
        self != Self::Saliency
    }

    fn default_smoothing(self) -> f32 {
        if self == Self::Saliency { 0.8 } else { 0.0 }
    }
}

/// Which map to make of a model's answer.
#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    pub method: Method,
    pub class: String,
    pub layer: String,
    /// A Gaussian's sigma in the map's own cells, where it is not the method's usual one.
    pub smoothing: Option<f32>,
}

impl Request {
    /// The class is the disease whatever was predicted, since evidence for "normal" over a hippocampus would read as damage.
    pub fn default_for(model: &Model) -> Self {
        let description = &model.description;
        let method = match description.architecture {
            // As in their papers.
            ref network if network.is_lius() => Method::Saliency,
            // Its dense head weighs each place differently, and its Grad-CAM can fade as atrophy grows.
            Architecture::Qiu {} => Method::HiResCam,
            _ => Method::GradCam,
        };
        let own = description.default_map.as_ref();
        let method = own.and_then(|map| Method::named(&map.method)).unwrap_or(method);
        let layer = own.map(|map| map.layer.as_str()).filter(|&layer| model.taps.iter().any(|tap| tap.name == layer));
        let layer = layer.unwrap_or(description.architecture.default_layer()).into();
        Self { method, class: description.output.disease().into(), layer, smoothing: None }
    }

    /// Every method at every layer, for the disease.
    pub fn all_for(model: &Model) -> Vec<Self> {
        let usual = Self::default_for(model);
        let layers = |method: Method| {
            model.taps.iter().take(if method.uses_layer() { usize::MAX } else { 1 }).map(move |tap| (method, tap))
        };
        Method::ALL
            .into_iter()
            .flat_map(layers)
            .map(|(method, tap)| Self { method, layer: tap.name.clone(), ..usual.clone() })
            .collect()
    }

    pub fn sigma(&self) -> f32 {
        self.smoothing.unwrap_or(self.method.default_smoothing())
    }

    /// The same request in the model's own spelling, or what the model offers instead.
    pub fn checked(self, model: &Model) -> Result<Self> {
        let pick = |kind: &str, wanted: &str, offered: Vec<&str>| match offered
            .iter()
            .find(|name| name.eq_ignore_ascii_case(wanted))
        {
            Some(&name) => Ok(name.to_owned()),
            None => Err(Error::Usage(format!(
                "{} has no {kind} {wanted} to explain; it has {}",
                model.description.name,
                offered.join(", ")
            ))),
        };
        if !(0.0..=20.0).contains(&self.sigma()) {
            return Err(Error::Usage(format!("the smoothing is from 0 to 20 cells, not {}", self.sigma())));
        }
        Ok(Self {
            class: pick("class", &self.class, model.description.output.names().iter().map(String::as_str).collect())?,
            layer: pick("layer", &self.layer, model.taps.iter().map(|tap| tap.name.as_str()).collect())?,
            ..self
        })
    }

    /// This map's key among a model's scales.
    pub fn scale_key(&self) -> String {
        let layer = if self.method.uses_layer() { self.layer.as_str() } else { "input" };
        format!("{}/{layer}/{}", self.method.name(), self.class)
    }
}
