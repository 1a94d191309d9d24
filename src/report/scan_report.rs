//! One scan's result on a page of A4.

use super::{Camera, Convention, Drawing, Marks, Palette, Pane, Plane, Slicer, Tint, Type, number};
use crate::anatomy::template;
use crate::base::hex;
use crate::explain::Clusters;
use crate::models::{Answer, Output};
use crate::pipeline::{CAVEAT, Heatmap, NOTICE, Reading, Survey};
use crate::volume::{Point, Vector, quantiles};

const PAGE: [f32; 2] = [595.28, 841.89];
const MARGIN: f32 = 40.0;
const WIDTH: f32 = PAGE[0] - 2.0 * MARGIN;
const COLUMN: f32 = (WIDTH - 22.0) / 2.0;
const RIGHT: f32 = PAGE[0] - MARGIN - COLUMN;
const PAPER: Palette = Palette::PAPER;
const CAUTION: [u8; 3] = [150, 84, 0];
const ROWS: usize = 8;

pub struct ScanReport<'a> {
    pub reading: &'a Reading,
    pub heatmap: &'a Heatmap,
    pub survey: &'a Survey,
    /// The top of the colour bar.
    pub scale: f32,
    pub tint: Tint,
    pub convention: Convention,
    pub least_cluster_ml: f32,
    /// The file's name, and the names, IDs and dates in its header, may be shown.
    pub identifies: bool,
}

/// A column of the page, filled from the top.
struct Flow<'a> {
    page: &'a mut Drawing,
    left: f32,
    top: f32,
    width: f32,
    /// Text that would pass this is cut short.
    bottom: f32,
    body: Type,
}

impl Flow<'_> {
    fn heading(&mut self, text: &str) {
        self.page.text([self.left, self.top + 4.0], text.to_uppercase(), Type::new(7.0, PAPER.muted).strong());
        self.page.line([[self.left, self.top + 11.0], [self.left + self.width, self.top + 11.0]], 0.5, PAPER.grid);
        self.top += 15.0;
    }

    fn styled(&mut self, text: &str, style: Type) {
        let mut lines = style.lines(text, self.width);
        let room = ((self.bottom - self.top) / (1.4 * style.size)).max(0.0) as usize;
        if lines.len() > room {
            lines.truncate(room);
            lines.last_mut().into_iter().for_each(|last| *last = style.fitted(&format!("{last} …"), self.width));
            // So that the page is seen not to fit.
            self.top = self.page.paragraph([self.left, self.top], self.width, &lines.join(" "), style).max(self.bottom);
        } else {
            self.top = self.page.paragraph([self.left, self.top], self.width, text, style) + 2.0;
        }
    }

    fn say(&mut self, text: &str, colour: [u8; 3]) {
        self.styled(text, Type { colour, ..self.body });
    }

    /// The first cell is at the left, and each other ends `pitch` before the next.
    fn row(&mut self, cells: &[String], pitch: f32, colour: [u8; 3]) {
        let (style, middle) = (Type { colour, ..self.body }, self.top + 0.7 * self.body.size);
        let room = self.width - pitch * (cells.len() - 1) as f32;
        self.page.text([self.left, middle], style.fitted(&cells[0], room), style);
        for (at, cell) in (1..).map(|at| at as f32).zip(&cells[1..]) {
            self.page.text([self.left + room + pitch * at, middle], style.fitted(cell, pitch), style.ending());
        }
        self.top += 1.45 * style.size;
    }
}

impl ScanReport<'_> {
    fn scan(&self, flow: &mut Flow) {
        let (case, scan) = (&self.reading.prepared.case, &self.reading.prepared.case.scan);
        flow.heading("Scan");
        let study = scan.study.iter().flat_map(|study| {
            [
                ("Patient", &study.patient_name),
                ("ID", &study.patient_id),
                ("Study", &study.date),
                ("Series", &study.series),
            ]
        });
        let named = study.filter(|(_, value)| !value.is_empty()).map(|(name, value)| format!("{name}: {value}"));
        let file = format!("File: {}", scan.path.file_name().unwrap_or_default().display());
        let names =
            named.chain([file]).map(|part| flow.body.fitted(&part, 0.6 * WIDTH)).collect::<Vec<_>>().join("  ·  ");
        let (identity, omitted) = (Type { is_strong: true, ..flow.body }, "Names and IDs are left out.");
        if self.identifies {
            flow.styled(&names, identity);
        }
        let (matrix, voxel) = scan.size_texts();
        flow.say(&format!("{matrix} voxels of {voxel}. {}", if self.identifies { "" } else { omitted }), PAPER.text);
        flow.say(&format!("Fingerprint of its voxels: {}", hex(&case.fingerprint())), PAPER.muted);
    }

    fn result(&self, flow: &mut Flow) {
        let (reading, description) = (self.reading, &self.reading.model.description);
        flow.heading("Result");
        let large = Type::new(15.0, PAPER.text).strong();
        flow.styled(&large.fitted(&reading.headline(), flow.width), large);
        match (reading.answer(), &description.output) {
            (Answer::Classes { label, probabilities, .. }, output) => {
                let mut classes: Vec<_> = output.names().iter().zip(probabilities).collect();
                if classes.len() > 5 {
                    classes.sort_by(|a, b| b.1.total_cmp(a.1));
                }
                for (name, share) in classes.into_iter().take(5) {
                    let (at, length) = ([flow.left + 70.0, flow.top + 0.7 * flow.body.size - 2.5], flow.width - 102.0);
                    flow.page.fill(at, [length, 5.0], PAPER.grid);
                    flow.page.fill(
                        at,
                        [length * share, 5.0],
                        if name == label { PAPER.series[0] } else { PAPER.muted },
                    );
                    flow.row(&[flow.body.fitted(name, 66.0), format!("{:.0}%", 100.0 * share)], 30.0, PAPER.text);
                }
            }
            (_, Output::Score { references, .. }) => {
                flow.row(&["A score, not a probability", "Median", "Nine in ten"].map(String::from), 56.0, PAPER.muted);
                for group in references.iter().take(ROWS) {
                    let [low, _, median, _, high] = group.percentiles;
                    let name = format!("{}, {} (n = {})", group.set, group.group, group.count);
                    flow.row(&[name, format!("{median:.2}"), format!("{low:.2} to {high:.2}")], 56.0, PAPER.text);
                }
            }
            _ => {}
        }
        flow.top += 3.0;
        flow.styled(&description.training.statement(), Type { colour: CAUTION, ..flow.body }.strong());
        let age = reading.age_note();
        let remarks: Vec<_> = description.output.false_alarms().into_iter().chain([CAVEAT.into()]).chain(age).collect();
        flow.say(&remarks.join(" "), PAPER.text);
    }

    fn model(&self, flow: &mut Flow) {
        let description = &self.reading.model.description;
        flow.heading("The model, and what it was tested on");
        flow.styled(&format!("{}: {}", description.name, description.architecture.title()), flow.body.strong());
        description.notes.iter().for_each(|note| flow.say(note, CAUTION));
        let untested = description.performance.is_empty().then_some("Its file records no test of how well it works.");
        flow.say(untested.unwrap_or(&description.performance.join(" ")), PAPER.text);
    }

    fn checks(&self, flow: &mut Flow) {
        let prepared = &self.reading.prepared;
        flow.heading("Checks");
        match prepared.alignment() {
            Some(alignment) => {
                let measures = alignment.measures.summary();
                flow.say(&format!("Passed: a 3D T1 of known orientation, with {measures}."), PAPER.text);
            }
            None => {
                flow.say("Taken as prepared: the scan was not registered, and its anatomy was not checked.", CAUTION)
            }
        }
        let warnings = prepared.case.scan.shown_warnings(self.identifies);
        let warnings: Vec<_> =
            warnings.chain(prepared.warnings.iter().chain(self.reading.evaluation.trouble()).cloned()).collect();
        flow.say(&warnings.join(" "), CAUTION);
    }

    /// Everything above the slices. Gives where it ends, and whether all of it fitted.
    fn words(&self, page: &mut Drawing, size: f32, bottom: f32) -> (f32, bool) {
        let body = Type::new(size, PAPER.text);
        let mut flow = Flow { page, left: MARGIN, top: 74.0, width: WIDTH, bottom, body };
        self.scan(&mut flow);
        // The checks go first, so that a model's long description can never push a warning off the page.
        flow.top += 6.0;
        self.checks(&mut flow);
        let top = flow.top + 6.0;
        (flow.top, flow.width) = (top, COLUMN);
        self.result(&mut flow);
        let result_end = flow.top;
        (flow.top, flow.left) = (top, RIGHT);
        self.model(&mut flow);
        (flow.top.max(result_end), flow.top.max(result_end) < bottom)
    }

    /// Through the hippocampi and the ventricles, and through the two strongest clusters.
    fn slices(&self, page: &mut Drawing, top: f32, height: f32, clusters: &Clusters) {
        let (prepared, tissue) = (&self.reading.prepared, &self.survey.segmented.tissue);
        let upright_from_world =
            prepared.alignment().map_or(prepared.grid_from_world().affine_part(), |own| own.upright_from_world());
        let (world_from_upright, scan) = (upright_from_world.inverse(), prepared.case.volume());
        let inside = (0..tissue.data().len()).step_by(97).filter(|&at| self.survey.segmented.mask.data()[at] > 0);
        let [bright] =
            quantiles(inside.map(|at| scan.sample_world(&tissue.grid().position(tissue.grid().voxel(at)))), [0.9]);
        let [black] = quantiles(scan.data().iter().step_by(97).copied(), [0.01]);
        let (scan_at, map_at) = (scan.sampler(&world_from_upright), self.survey.map.sampler(&world_from_upright));
        let sample = &|point: &Point| [(scan_at(point) - black) / (1.3 * (bright - black)), map_at(point) / self.scale];
        let at_mni = |point: Point| upright_from_world * prepared.world_from_mni().apply(&point);
        let [left, right] = template::HIPPOCAMPAL_BODIES.map(at_mni);
        let (both, ventricles) = (nalgebra::center(&left, &right), at_mni(Point::new(0.0, -18.0, 18.0)));
        let spare = [
            ("Amygdalae", at_mni(Point::new(0.0, -5.0, -18.0))),
            ("Parietal lobes", at_mni(Point::new(0.0, -55.0, 40.0))),
        ];
        let strongest = |rank: usize| match clusters.listed.get(rank) {
            Some(cluster) => (Plane::Coronal, ["Cluster 1", "Cluster 2"][rank], upright_from_world * cluster.point()),
            None => (Plane::Coronal, spare[rank].0, spare[rank].1),
        };
        let views = [
            (Plane::Coronal, "Hippocampi", both),
            (Plane::Axial, "Hippocampi", both),
            (Plane::Axial, "Ventricles", ventricles),
            (Plane::Sagittal, "Left hippocampus", left),
            strongest(0),
            strongest(1),
        ];
        let (size, head) =
            ([(WIDTH - 4.0) / 3.0, (height - 2.0) / 2.0], self.survey.segmented.brain_box(&upright_from_world));
        for (at, (plane, title, point)) in views.into_iter().enumerate() {
            let head = (head.0 - Vector::repeat(4.0), head.1 + Vector::repeat(4.0));
            let pane = Pane::new(plane, self.convention, Camera::default(), head, point, size).with_margin(14.0);
            let origin = [MARGIN + (at % 3) as f32 * (size[0] + 2.0), top + (at / 3) as f32 * (size[1] + 2.0)];
            Slicer { sample, tint: self.tint, sides_known: true }.draw(page, origin, &pane, "", [4.0, 6.5]);
            let mut marks = Marks { drawing: page, origin, size, unit: 6.5 };
            marks.corner([false, false], title);
            marks.corner([true, false], &plane.depth_text(&point));
            marks.scale_bar(&pane, "");
        }
    }

    fn tables(&self, flow: &mut Flow, clusters: &Clusters) {
        let (top, regions) = (flow.top, self.survey.regions(self.tint.threshold * self.scale));
        let more = |count: usize| (count > ROWS).then(|| format!("And {} more.", count - ROWS));
        flow.row(&["Regions above the threshold", "Mean"].map(String::from), 44.0, PAPER.muted);
        regions
            .iter()
            .take(ROWS)
            .for_each(|one| flow.row(&[one.name.into(), number(one.mean.into())], 44.0, PAPER.text));
        let none = regions.is_empty().then(|| "No region's mean reaches the threshold.".into());
        none.or(more(regions.len())).into_iter().for_each(|text| flow.say(&text, PAPER.muted));

        (flow.top, flow.left) = (top, RIGHT);
        flow.row(
            &[format!("Clusters of {} ml or more", self.least_cluster_ml), "ml".into(), "Peak".into()],
            40.0,
            PAPER.muted,
        );
        for (rank, one) in (1..=ROWS).zip(&clusters.listed) {
            flow.row(
                &[format!("{rank}. {}", one.region), format!("{:.1}", one.volume_ml), number(one.peak.into())],
                40.0,
                PAPER.text,
            );
        }
        let none = clusters.listed.is_empty().then(|| "There is none.".into());
        none.or(more(clusters.listed.len())).into_iter().for_each(|text| flow.say(&text, PAPER.muted));
    }

    pub fn clusters(&self) -> Clusters {
        self.survey.clusters(self.tint.threshold * self.scale, self.least_cluster_ml)
    }

    pub fn draw(&self) -> Drawing {
        const TABLES_TOP: f32 = PAGE[1] - 170.0;
        const LEGEND_TOP: f32 = TABLES_TOP - 50.0;
        const WORDS_BOTTOM: f32 = LEGEND_TOP - 235.0;
        // The largest type at which the words leave room for the slices.
        let fitting = [8.5, 8.0, 7.5, 7.0, 6.5].into_iter();
        let mut fitting =
            fitting.filter(|&size| self.words(&mut Drawing::new(PAGE, PAPER.ground), size, WORDS_BOTTOM).1);
        let mut page = Drawing::new(PAGE, PAPER.ground);
        let top = self.words(&mut page, fitting.next().unwrap_or(6.0), WORDS_BOTTOM).0 + 6.0;
        page.text([MARGIN, 50.0], "Sulcus report", Type::new(19.0, PAPER.text).strong());
        page.text([PAGE[0] - MARGIN, 52.0], NOTICE, Type::new(9.0, CAUTION).strong().ending());

        let (clusters, body) = (self.clusters(), Type::new(7.5, PAPER.text));
        let mut flow = Flow { page: &mut page, left: MARGIN, top, width: WIDTH, bottom: TABLES_TOP, body };
        flow.heading("Heatmap");
        self.slices(flow.page, flow.top, LEGEND_TOP - 6.0 - flow.top, &clusters);
        self.tint.draw_bar(flow.page, [MARGIN, LEGEND_TOP + 2.0], 110.0, self.scale, Type::new(7.0, PAPER.muted));
        (flow.left, flow.top, flow.width) = (MARGIN + 124.0, LEGEND_TOP, WIDTH - 124.0);
        let legend = format!(
            "{}, from {:.0}% of the scale up. The head is straightened. A heatmap shows what the network used, which healthy scans have too; it does not outline disease.",
            self.heatmap.legend(&self.reading.model),
            100.0 * self.tint.threshold
        );
        flow.say(&legend, PAPER.text);
        clusters.stray().into_iter().for_each(|text| flow.say(&text, CAUTION));
        (flow.left, flow.top, flow.width, flow.bottom) = (MARGIN, TABLES_TOP, COLUMN, PAGE[1]);
        self.tables(&mut flow, &clusters);

        let (line, small) = (PAGE[1] - 48.0, Type::new(7.0, PAPER.muted));
        page.line([[MARGIN, line], [PAGE[0] - MARGIN, line]], 0.5, PAPER.grid);
        let footer = "Sulcus is not a medical device. Regions are those of the CerebrA atlas (Manera et al. 2020).";
        page.text([MARGIN, line + 10.0], footer, small);
        page.text([PAGE[0] - MARGIN, line + 10.0], concat!("Sulcus ", env!("CARGO_PKG_VERSION")), small.ending());
        page
    }
}
