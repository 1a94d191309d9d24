use crate::base::{Error, Result};
use crate::models::{Architecture, Model, Tap};
use crate::volume::Point;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    GradCam,
    HiResCam,
    Saliency,
    SmoothGrad,
    IntegratedGradients,
    Occlusion,
    Attention,
}

impl Method {
    pub const ALL: [Self; 7] = [
        Self::GradCam,
        Self::HiResCam,
        Self::Saliency,
        Self::SmoothGrad,
        Self::IntegratedGradients,
        Self::Occlusion,
        Self::Attention,
    ];

    /// As the command line and file names spell it.
    pub fn name(self) -> &'static str {
        ["gradcam", "hirescam", "saliency", "smoothgrad", "integrated-gradients", "occlusion", "attention"]
            [self as usize]
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|method| method.name() == name)
    }

    pub fn title(self) -> &'static str {
        ["Grad-CAM", "HiResCAM", "Saliency", "SmoothGrad", "Integrated gradients", "Occlusion by region", "Attention"]
            [self as usize]
    }

    pub fn about(self) -> &'static str {
        match self {
            Self::GradCam => "Where a layer holds the features that, on average, count towards the class",
            Self::HiResCam => "Where a layer's features count towards the class, place by place",
            Self::Saliency => "Which voxels of the input the result is most sensitive to, either way",
            Self::SmoothGrad => "Saliency, averaged over noisy copies of the scan. Slow",
            Self::IntegratedGradients => "Each voxel's share in the result, for or against the class. Slow",
            Self::Occlusion => "How far the result falls when a region of the atlas is hidden. Slow",
            Self::Attention => "Where the network looks from the place under the crosshair",
        }
    }

    pub fn uses_layer(self) -> bool {
        matches!(self, Self::GradCam | Self::HiResCam | Self::Attention)
    }

    /// Whether its maps can be negative, which is evidence against the class.
    pub fn is_signed(self) -> bool {
        matches!(self, Self::IntegratedGradients | Self::Occlusion)
    }

    /// The layers of a model that it can be taken at.
    pub fn layers(self, model: &Model) -> impl Iterator<Item = &Tap> {
        model.taps.iter().filter(move |tap| self != Self::Attention || tap.attends)
    }

    fn default_smoothing(self) -> f32 {
        if matches!(self, Self::Saliency | Self::SmoothGrad | Self::IntegratedGradients) { 0.8 } else { 0.0 }
    }
}

/// What stands in for the scan where a method hides it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Baseline {
    /// Zeros, after scaling
    #[default]
    Zero,
    /// The scan, blurred by a Gaussian of 6 mm
    Blur,
}

/// Which map to make of a model's answer.
#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    pub method: Method,
    pub class: String,
    pub layer: String,
    /// A Gaussian's sigma in the map's own cells, where it is not the method's usual one.
    pub smoothing: Option<f32>,
    /// SmoothGrad's copies, or the steps of an integral, where they are not the usual number.
    pub samples: Option<usize>,
    /// SmoothGrad's, as a share of the input's range.
    pub noise: f32,
    pub seed: u64,
    pub baseline: Baseline,
    /// Where attention looks from.
    pub origin: Point,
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
        let method = own
            .and_then(|map| Method::named(&map.method))
            .filter(|own| own.layers(model).next().is_some())
            .unwrap_or(method);
        let layer = own.map(|map| map.layer.as_str()).filter(|&layer| model.taps.iter().any(|tap| tap.name == layer));
        let layer = layer.unwrap_or(description.architecture.default_layer()).into();
        let (class, baseline, origin) = (description.output.disease().into(), Baseline::default(), Point::origin());
        Self { method, class, layer, smoothing: None, samples: None, noise: 0.1, seed: 0, baseline, origin }
    }

    /// The same by another method, at the same layer if that method has it.
    pub fn by(&self, method: Method, model: &Model) -> Self {
        let own = method.layers(model).find(|tap| tap.name == self.layer).or(method.layers(model).next());
        Self { method, layer: own.map_or(&self.layer, |tap| &tap.name).clone(), ..self.clone() }
    }

    /// Only attention depends on a place.
    pub fn looking_from(self, origin: Point) -> Self {
        if self.method == Method::Attention { Self { origin, ..self } } else { self }
    }

    pub fn sample_count(&self) -> usize {
        self.samples.unwrap_or(if self.method == Method::SmoothGrad { 25 } else { 50 })
    }

    /// What a high value means.
    pub fn meaning(&self, model: &Model) -> String {
        let is_score = matches!(model.description.output, crate::models::Output::Score { .. });
        match self.method {
            Method::Attention => "Attention from the crosshair".into(),
            Method::Saliency | Method::SmoothGrad => {
                format!("Influence on {}", if is_score { "the score" } else { &self.class })
            }
            _ => format!("Evidence for {}", if is_score { "a higher score" } else { &self.class }),
        }
    }

    /// Each quick method at every layer, for the disease.
    pub fn all_for(model: &Model) -> Vec<Self> {
        let usual = Self::default_for(model);
        let layers = |method: Method| {
            model.taps.iter().take(if method.uses_layer() { usize::MAX } else { 1 }).map(move |tap| (method, tap))
        };
        [Method::GradCam, Method::HiResCam, Method::Saliency]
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
        if !(1..=1000).contains(&self.sample_count()) || !(0.0..=1.0).contains(&self.noise) {
            return Err(Error::Usage("the samples are from 1 to 1000, and the noise from 0 to 1".into()));
        }
        if self.method.layers(model).next().is_none() {
            return Err(Error::Usage(format!("{} has no attention layer", model.description.name)));
        }
        Ok(Self {
            class: pick("class", &self.class, model.description.output.names().iter().map(String::as_str).collect())?,
            layer: pick("layer", &self.layer, self.method.layers(model).map(|tap| tap.name.as_str()).collect())?,
            ..self
        })
    }

    /// This map's key among a model's scales.
    pub fn scale_key(&self) -> String {
        let layer = if self.method.uses_layer() { self.layer.as_str() } else { "input" };
        format!("{}/{layer}/{}", self.method.name(), self.class)
    }
}
