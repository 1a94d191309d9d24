//! Label tables and folders in each layout. Matching opens no scan, so the scans are empty files.

use std::collections::BTreeSet;
use std::path::Path;

use proptest::prelude::*;
use sulcus::base::{Progress, Result};
use sulcus::cohort::{Cohort, Layout, MAX_ROWS, Options, Part, Split, SplitOptions, Table};
use tempfile::{TempDir, tempdir};

use crate::support::cases;

/// A folder with these tables and these empty files.
fn folder(tables: &[(&str, &str)], scans: &[&str]) -> TempDir {
    let folder = tempdir().unwrap();
    for (name, text) in tables.iter().copied().chain(scans.iter().map(|name| (*name, ""))) {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    folder
}

/// `settings` are those of a config's `data` table.
fn read(path: &Path, settings: &str) -> Result<Cohort> {
    let options = Options { cohort: path.into(), ..toml::from_str(settings).unwrap() };
    let cohort = Cohort::read(&options, None, true, &Progress::default())?;
    cohort.check(&options).map(|()| cohort)
}

/// Each member as its file's name, its class and its age.
fn members(cohort: &Cohort) -> Vec<String> {
    let line = |member: &sulcus::cohort::Member| {
        let age = member.age.map(|age| format!(" {age}")).unwrap_or_default();
        format!("{} {}{age}", member.path.file_name().unwrap().display(), cohort.classes[member.class])
    };
    cohort.members.iter().map(line).collect()
}

#[track_caller]
fn assert_left_out(cohort: &Cohort, expected: &[(&str, &str)]) {
    let found: Vec<_> = cohort.omissions.iter().map(|omission| (omission.subject.as_str(), omission.reason)).collect();
    let fits = |((subject, reason), (wanted, part)): (&(&str, &str), &(&str, &str))| {
        subject == wanted && reason.contains(part)
    };
    assert!(found.len() == expected.len() && found.iter().zip(expected).all(fits), "{found:#?}");
}

#[test]
fn a_table_reads_the_same_however_it_was_saved() {
    let utf16 = |text: &str| [0xfeff].into_iter().chain(text.encode_utf16()).flat_map(u16::to_le_bytes).collect();
    let tables: [Vec<u8>; 7] = [
        "participant_id,path,diagnosis,age\na,é/a.nii,CN,70.5\nb,b.nii,AD,89\n".into(),
        "\u{feff}sep=;\r\nParticipant ID;PATH;Diagnosis;Age\r\na;é\\a.nii;cn;70,5\r\n;;;\r\n\r\nb;b.nii; ad ;89+\r\n"
            .into(),
        "Diagnosis\n\nMy study, 2024\n\"age\"\tdiagnosis\tpath\tsubject\t\n070.5Y\tCN\té/a.nii\ta\t\n>89\tAD\tb.nii\tb"
            .into(),
        "id|file|group|age|note\ra|é/a.nii|CN|70.5|\"two\nlines\"\rid|file|group|age|note\rb|b.nii|AD|89.0|x\r".into(),
        "participant_id, path, diagnosis, age\na, \"é/a.nii\", CN, 70.5\nb, b.nii, AD, 89\n".into(),
        utf16("participant_id\tpath\tdiagnosis\tage\r\na\té/a.nii\tCN\t70.5\r\nb\tb.nii\tAD\t89\r\n"),
        include_bytes!("../fixtures/labels.xlsx").into(),
    ];
    let folder = folder(&[], &["é/a.nii", "b.nii"]);
    for table in tables {
        std::fs::write(folder.path().join("labels.csv"), &table).unwrap();
        let cohort = read(&folder.path().join("labels.csv"), "").unwrap();
        assert_eq!(members(&cohort), ["a.nii CN 70.5", "b.nii AD 89"], "{}", String::from_utf8_lossy(&table));
        assert_left_out(&cohort, &[]);
    }
}

#[test]
fn every_unusable_row_is_listed_with_its_line() {
    let table = "participant_id,path,diagnosis\r\n\r\na,a.nii,CN\r\nb,gone.nii,AD\r\nc,c.nii,n/a\r\n,d.nii,AD\r\na,a.nii,CN\r\ne,e.nii,CN\r\ne,e.nii,AD\r\nf,,AD\r\n";
    let folder = folder(&[("t.csv", table)], &["a.nii", "c.nii", "d.nii", "e.nii"]);
    let cohort = read(&folder.path().join("t.csv"), "").unwrap();
    assert_eq!(members(&cohort), ["a.nii CN"]);
    let twice = ("e", "a different label");
    assert_left_out(
        &cohort,
        &[
            ("b", "not exist"),
            ("c", "no label"),
            ("", "no subject"),
            ("a", "earlier row"),
            twice,
            twice,
            ("f", "no path"),
        ],
    );
    assert_eq!(cohort.omissions[0].place, "t.csv line 4");
}

#[test]
fn a_table_that_cannot_be_trusted_is_refused_by_name() {
    let many = format!("participant_id,diagnosis\n{}", "a,CN\n".repeat(MAX_ROWS + 1));
    let faults = [
        ("", "", "empty"),
        ("participant_id,path,diagnosis\n", "", "no rows"),
        ("participant_id,path,stage\na,a.nii,1\n", "", "no diagnosis column; say which of participant_id, path, stage"),
        ("participant_id,path,diagnosis\na,a.nii,CN\n", "filter.site = 1", "no column site"),
        ("participant_id,path,age,diagnosis\na,a.nii,70,5,CN\n", "", "line 2: it has more cells"),
        ("participant_id,path,diagnosis\na,a.nii,\"CN\nb,b.nii,AD\n", "", "line 2 opens a quote"),
        ("participant_id,path,diagnosis,diagnosis\na,a.nii,CN,AD\n", "", "two different columns"),
        ("participant_id,path,diagnosis\na,b.nii,CN\n", "", "its file does not exist"),
        ("id,path,dx,date\na,a.nii,CN,01/02/2020\n", "baseline_only = true", "day or the month first"),
        (
            "id,path,dx,date\na,a.nii,CN,13/02/2020\na,a.nii,CN,02/13/2020\n",
            "baseline_only = true",
            "line 3: date is 02/13/2020",
        ),
        ("id\tpath\tdx\tnote\na\ta.nii\tCN\t\"\nb\tb.nii\tAD\t\"\nc\tc.nii\tAD\t\n", "", "line 2 opens a quote"),
        ("PK\u{3}\u{4}", "", "xlsx"),
        (&many, "", "more than 1000000 rows"),
    ];
    for (table, settings, cause) in faults {
        let folder = folder(&[("t.csv", table)], &["a.nii"]);
        let message = read(&folder.path().join("t.csv"), settings).unwrap_err().to_string();
        assert!(message.contains("t.csv") && message.contains(cause), "{message}");
    }
}

#[test]
fn tasks_filters_and_the_users_own_reading() {
    let table =
        "who,path,status,age,site\na,a.nii,NC,60,1\nb,b.nii,EMCI,70,1\nc,c.nii,Dementia,80,2\nd,d.nii,odd,90,3\n";
    let folder = folder(&[("t.csv", table)], &["a.nii", "b.nii", "c.nii", "d.nii"]);
    let with = |more: &str| {
        read(
            &folder.path().join("t.csv"),
            &format!("columns = {{ subject = 'who', label = 'status', age = 'AGE' }}\n{more}"),
        )
        .unwrap()
    };
    assert_eq!(with("").classes, ["NC", "EMCI", "odd", "Dementia"]);
    assert_eq!(members(&with("task = 'cn-mci-ad'")), ["a.nii CN 60", "b.nii MCI 70", "c.nii AD 80"]);
    assert_eq!(
        members(&with("task = 'AD vs CN'\nlabels = { odd = 'AD', dementia = '' }")),
        ["a.nii CN 60", "d.nii AD 90"]
    );
    assert_eq!(
        members(&with("filter = { Site = [1, '3'], age = ['>60', '<=90'] }")),
        ["b.nii EMCI 70", "d.nii odd 90"]
    );
}

#[test]
fn bids_takes_each_sessions_own_diagnosis() {
    let tables = [
        (
            "participants.tsv",
            "participant_id\tgroup\tage\tsex\nsub-01\tCN\t89+\tF\nsub-02\tMCI\tn/a\tM\nsub-03\tn/a\t70\tM\nsub-04\tAD\t71\tF\n",
        ),
        (
            "sub-02/sub-02_sessions.tsv",
            "session_id\tdiagnosis\tage\nses-M00\tMCI\t70\nses-M12\tn/a\t71\nses-M24\tAD\t72\n",
        ),
    ];
    let scans = [
        "sub-01/anat/sub-01_run-2_T1w.nii.gz",
        "sub-01/anat/sub-01_run-1_T1w.nii.gz",
        "sub-01/anat/sub-01_ce-gad_T1w.nii.gz",
        "sub-02/ses-M000/anat/sub-02_ses-M000_T1w.nii",
        "sub-02/ses-M012/anat/sub-02_ses-M012_T1w.nii",
        "sub-02/ses-M024/anat/sub-02_ses-M024_T1w.nii",
        "sub-03/anat/sub-03_T1w.nii",
        "sub-04/anat/sub-04_T2w.nii",
        "sub-05/anat/sub-05_T1w.nii",
        "derivatives/x/sub-04/anat/sub-04_T1w.nii",
    ];
    let folder = folder(&tables, &scans);
    let cohort = read(folder.path(), "").unwrap();
    assert_eq!(
        members(&cohort),
        ["sub-01_run-1_T1w.nii.gz CN 89", "sub-02_ses-M000_T1w.nii MCI 70", "sub-02_ses-M024_T1w.nii AD 72"]
    );
    assert_left_out(
        &cohort,
        &[("sub-05", "no row"), ("sub-02", "no label"), ("sub-03", "no label"), ("sub-04", "no scan")],
    );
    assert_eq!(read(&folder.path().join("participants.tsv"), "baseline_only = true").unwrap().members.len(), 2);
}

#[test]
fn caps_gives_clinicas_warped_scan() {
    let session = "subjects/sub-ADNI002S0295/ses-M000";
    let scans = [
        "t1/spm/segmentation/normalized_space/sub-ADNI002S0295_ses-M000_T1w_segm-graymatter_space-Ixi549Space_modulated-off_probability.nii.gz",
        "t1/spm/segmentation/normalized_space/sub-ADNI002S0295_ses-M000_space-Ixi549Space_T1w.nii.gz",
        "t1_linear/sub-ADNI002S0295_ses-M000_space-MNI152NLin2009cSym_res-1x1x1_T1w.nii.gz",
    ]
    .map(|name| format!("{session}/{name}"));
    let table =
        "participant_id\tsession_id\tdiagnosis\tMMS\n002_S_0295\tses-M00\tCN\t29\nsub-ADNI002S0295\tses-M06\tCN\t28\n";
    let folder = folder(&[("labels.tsv", table)], &scans.each_ref().map(String::as_str));
    let cohort = read(folder.path(), "").unwrap();
    assert_eq!(members(&cohort), ["sub-ADNI002S0295_ses-M000_space-Ixi549Space_T1w.nii.gz CN"]);
    assert_left_out(&cohort, &[("sub-ADNI002S0295", "no scan")]);
}

const DOWNLOADS: &str = "Image Data ID,Subject,Group,Sex,Age,Visit,Modality,Description,Acq Date
I10,002_S_0001,LMCI,M,70,sc,MRI,MPRAGE Repeat,4/18/2006
I11,002_S_0001,LMCI,M,70,sc,MRI,MPRAGE,4/18/2006
I1,002_S_0001,LMCI,M,72,m24,MRI,MPRAGE,5/2/2008
I12,002_S_0001,LMCI,M,73,m30,MRI,MPRAGE,12/2/2008
I20,002_S_0002,SMC,F,80,v02,MRI,MPRAGE,1/5/2012
I30,002_S_0003,Patient,F,60,sc,MRI,MPRAGE,1/5/2012
I40,002_S_0004,AD,F,60,sc,MRI,MPRAGE,1/5/2012
";
const IMAGES: [&str; 6] = [
    "ADNI/002_S_0001/a/ADNI_002_S_0001_MR_S1_I10.nii",
    "ADNI/002_S_0001/a/ADNI_002_S_0001_MR_S1_I11.nii",
    "ADNI/002_S_0001/b/ADNI_002_S_0001_MR_S2_I1.nii",
    "ADNI/002_S_0001/c/ADNI_002_S_0001_MR_S3_I12.nii",
    "ADNI/002_S_0002/a/ADNI_002_S_0002_MR_S4_I20.nii",
    "ADNI/002_S_0003/a/ADNI_002_S_0003_MR_S5_I30.nii",
];

#[test]
fn a_download_list_never_labels_a_follow_up() {
    let folder = folder(&[("list.csv", DOWNLOADS)], &IMAGES);
    let cohort = read(folder.path(), "").unwrap();
    let expected = [
        "ADNI_002_S_0001_MR_S1_I10.nii MCI 70",
        "ADNI_002_S_0001_MR_S1_I11.nii MCI 70",
        "ADNI_002_S_0002_MR_S4_I20.nii CN 80",
    ];
    assert_eq!((cohort.layout, members(&cohort)), (Layout::AdniList, expected.map(String::from).to_vec()));
    let later = ("002_S_0001", "follow-up");
    assert_left_out(&cohort, &[later, later, ("002_S_0003", "no label"), ("002_S_0004", "no scan")]);
}

#[test]
fn adnimerge_is_joined_by_the_nearest_date_in_any_spelling() {
    let spellings = [
        ["2006-05-09", "2007-05-20", "2008-05-30", "2012-01-25"],
        ["09/05/2006", "20/05/2007", "30/05/2008", "25/01/2012"],
        ["5/9/06 0:00", "5/20/07 0:00", "5/30/08 0:00", "1/25/12 0:00"],
        ["9-May-06", "May 20, 2007", "30.05.2008", "40933"],
    ];
    for [a, b, c, d] in spellings {
        let table = format!(
            "RID;PTID;VISCODE;COLPROT;EXAMDATE;DX_bl;AGE;DX;Years_bl\n1;002_S_0001;bl;ADNI1;{a};LMCI;70.25;MCI;0
1;002_S_0001;m12;ADNI1;{b};LMCI;70.25;MCI;1\n1;002_S_0001;m24;ADNI1;{c};LMCI;70.25;Dementia;2.25\n2;002_S_0002;bl;ADNI2;{d};SMC;80;;0\n"
        );
        let folder = folder(&[("ADNIMERGE.csv", &table), ("list.csv", DOWNLOADS)], &IMAGES);
        let cohort = read(folder.path(), "").unwrap();
        let expected = [
            "ADNI_002_S_0001_MR_S1_I11.nii MCI 70.25",
            "ADNI_002_S_0001_MR_S2_I1.nii AD 72.5",
            "ADNI_002_S_0002_MR_S4_I20.nii CN 80",
        ];
        assert_eq!(members(&cohort), expected, "{a}");
        let (first, far) = ("002_S_0001", "of no visit");
        assert_left_out(
            &cohort,
            &[
                (first, far),
                ("002_S_0003", far),
                ("002_S_0004", "no scan"),
                (first, "another image"),
                (first, "no downloaded image"),
            ],
        );
        let options = "baseline_only = true\nfilter.COLPROT = 'adni1'";
        assert_eq!(members(&read(&folder.path().join("ADNIMERGE.csv"), options).unwrap()), expected[..1]);
    }
}

#[test]
fn only_a_long_and_steady_course_is_stable() {
    let courses = [
        ("early", "MCI MCI AD AD"),
        ("at36", "MCI MCI MCI AD"),
        ("stable", "MCI - MCI MCI MCI"),
        ("short", "MCI MCI MCI -"),
        ("late", "MCI MCI MCI MCI AD"),
        ("back", "MCI CN MCI MCI"),
        ("wavers", "MCI AD MCI AD"),
        ("healthy", "CN MCI AD"),
    ];
    let visits = courses.iter().flat_map(|(name, course)| {
        (0..).zip(course.split(' ')).map(move |(year, dx)| {
            format!("{name},ses-M{:02},{dx},{}\n", 12 * year, if year == 0 { "a.nii" } else { "" })
        })
    });
    let table = format!("participant_id,session_id,diagnosis,path\n{}", visits.collect::<String>());
    let folder = folder(&[("t.csv", &table)], &["a.nii"]);
    let mut cohort = read(&folder.path().join("t.csv"), "task = 'pmci-smci'").unwrap();
    let found: Vec<_> =
        cohort.members.iter().map(|member| (member.subject.as_str(), cohort.classes[member.class].as_str())).collect();
    assert_eq!(found, [("early", "pMCI"), ("at36", "pMCI"), ("stable", "sMCI")]);
    cohort.omissions.retain(|omission| !omission.reason.contains("follow-up"));
    let expected = [
        ("short", "under 36"),
        ("late", "after 36"),
        ("back", "reverted"),
        ("wavers", "reverted"),
        ("healthy", "did not have MCI"),
    ];
    assert_left_out(&cohort, &expected);
}

#[test]
fn oasis() {
    let table =
        "ID,M/F,Age,CDR\nOAS1_0001_MR1,F,74,0\nOAS1_0001_MR2,F,74,0\nOAS1_0002_MR1,M,80,0.5\nOAS1_0003_MR1,M,20,\n";
    let scans = [
        "disc1/OAS1_0001_MR1/RAW/OAS1_0001_MR1_mpr-1_anon.hdr",
        "disc1/OAS1_0001_MR1/RAW/OAS1_0001_MR1_mpr-1_anon.img",
        "disc1/OAS1_0001_MR1/RAW/OAS1_0001_MR1_mpr-2_anon.hdr",
        "disc1/OAS1_0001_MR1/FSL_SEG/OAS1_0001_MR1_mpr_n4_anon_111_t88_masked_gfc_fseg.hdr",
        "OAS1_0001_MR2.nii",
        "OAS1_0002_MR1.nii",
    ];
    let first = read(folder(&[("oasis.csv", table)], &scans).path(), "").unwrap();
    assert_eq!(
        members(&first),
        ["OAS1_0001_MR1_mpr-1_anon.hdr CN 74", "OAS1_0001_MR2.nii CN 74", "OAS1_0002_MR1.nii AD 80"]
    );
    assert_eq!(first.members[0].person, first.members[1].person);
    assert_left_out(&first, &[("OAS1_0003_MR1", "no label")]);

    let table = "Subject ID,MRI ID,Group,Visit,Age,CDR\nOAS2_0001,OAS2_0001_MR1,Converted,1,80,0\nOAS2_0001,OAS2_0001_MR2,Converted,2,82,0.5
OAS2_0002,OAS2_0002_MR1,Nondemented,1,70,0\nOAS2_0002,OAS2_0002_MR2,Nondemented,2,71,0\nOAS2_0003,OAS2_0003_MR1,Demented,1,75,1\n";
    let scans = [
        "OAS2_0001_MR1/RAW/mpr-1.nifti.hdr",
        "OAS2_0001_MR1/RAW/mpr-2.nifti.hdr",
        "OAS2_0001_MR2.nii",
        "OAS2_0002_MR1.nii",
        "OAS2_0003_MR1.nii",
    ];
    let second = read(folder(&[("oasis.csv", table)], &scans).path(), "").unwrap();
    assert_eq!(
        members(&second),
        ["mpr-1.nifti.hdr CN 80", "OAS2_0001_MR2.nii AD 82", "OAS2_0002_MR1.nii CN 70", "OAS2_0003_MR1.nii AD 75"]
    );
    assert_left_out(&second, &[("OAS2_0002", "no scan")]);
}

#[test]
fn scans_are_found_by_name_or_not_at_all() {
    let table = "subject,label\ns1,a\ns10,b\ns2,a\ns3,b\ns3_b,b\n";
    let cohort = read(
        folder(&[("t.csv", table)], &["s1_t1.nii", "s1_t2.nii", "s10.mgz", "s2_x.nii", "s2_y.nii", "s3_b.nii"]).path(),
        "",
    )
    .unwrap();
    assert_eq!(members(&cohort), ["s1_t1.nii a", "s10.mgz b"]);
    assert_left_out(&cohort, &[("s2", "several scans"), ("s3", "another subject"), ("s3_b", "another subject")]);

    let cohort = read(
        folder(&[], &["AD/x.nii", "AD/._x.nii", "CN/sub-1_ses-1.nii", "CN/sub-1_ses-2.nii", "CN/y/t1.nii"]).path(),
        "",
    )
    .unwrap();
    let subjects: Vec<_> = cohort.members.iter().map(|member| (member.subject.as_str(), member.class)).collect();
    assert_eq!(subjects, [("x", 1), ("sub-1", 0), ("sub-1", 0), ("y", 0)]);
    assert!(cohort.notes[0].contains("cannot be detected") && cohort.notes[2].contains("AD has only 1"));
}

/// Each person has two scans. The classes are of unequal size, and age and sex go with the number.
fn people(count: usize, split: impl Fn(usize, usize) -> &'static str) -> Cohort {
    let row = |(n, visit): (usize, usize)| {
        format!(
            "p{n},{visit}.nii,{},{},{},{}\n",
            ["CN", "CN", "AD"][n % 3],
            50 + n * 40 / count,
            ["F", "M"][n / 3 % 2],
            split(n, visit)
        )
    };
    let rows: String = (0..count).flat_map(|n| [(n, 0), (n, 1)]).map(row).collect();
    read(
        folder(&[("t.csv", &format!("participant_id,path,diagnosis,age,sex,split\n{rows}"))], &["0.nii", "1.nii"])
            .path(),
        "",
    )
    .unwrap()
}

#[test]
fn the_users_own_split_is_kept_or_refused() {
    let usual = SplitOptions::default();
    let cohort = people(30, |n, _| if n < 6 { "Test" } else { "train" });
    let split = Split::new(&cohort, &usual, 0).unwrap();
    let count = |part| split.folds[0].values().filter(|found| **found == part).count();
    assert!((0..6).all(|n| split.folds[0][&format!("p{n}")] == Part::Test));
    assert_eq!([Part::Train, Part::Validation, Part::Test].map(count), [20, 4, 6]);
    let leaky = people(30, |n, visit| if n == 7 && visit == 1 { "val" } else { "train" });
    assert!(Split::new(&leaky, &usual, 0).unwrap_err().to_string().contains("p7 is on two sides"));
    assert_eq!(Split::new(&people(30, |n, _| ["fold-1", "fold-2"][n % 2]), &usual, 0).unwrap().folds.len(), 2);
}

proptest! {
    #![proptest_config(cases(24))]

    #[test]
    fn sets_are_alike_and_each_person_is_tested_once(count in 60usize..300, folds in 1usize..6, seed: u64) {
        let (cohort, options) = (people(count, |_, _| ""), SplitOptions { folds, ..SplitOptions::default() });
        let split = Split::new(&cohort, &options, seed).unwrap();
        prop_assert_ne!(&split, &Split::new(&cohort, &options, seed ^ 1).unwrap());
        let (mut tested, share) = (BTreeSet::new(), if folds == 1 { 0.15 } else { 1.0 / folds as f64 });
        for fold in 0..folds {
            let test: Vec<_> = cohort.members.iter().step_by(2).filter(|member| split.part(fold, member) == Part::Test).collect();
            let off = |found: usize, whole: f64| (found as f64 - share * whole * count as f64).abs();
            prop_assert!(off(test.len(), 1.0) <= 1.5 && off(test.iter().filter(|member| member.class == 1).count(), 1.0 / 3.0) <= 2.0);
            prop_assert!(off(test.iter().filter(|member| member.sex == "F").count(), 0.5) <= 3.0);
            let age = test.iter().filter_map(|member| member.age).sum::<f64>() / test.len() as f64;
            prop_assert!((age - 69.5).abs() < 90.0 / test.len() as f64, "{age}");
            prop_assert!(split.folds[fold].values().any(|part| *part == Part::Validation));
            prop_assert!(test.into_iter().all(|member| tested.insert(&member.person)));
        }
        prop_assert!(folds == 1 || tested.len() == count);

        let half = Split::new(&cohort, &SplitOptions { fraction: 0.5, ..options }, seed).unwrap();
        let whole = |part| if part == Part::Unused { Part::Train } else { part };
        prop_assert!(half.folds[0].iter().all(|(person, &part)| split.folds[0][person] == whole(part)));
    }

    #[test]
    fn no_text_makes_the_reader_panic(text in "(id|path|dx|date|[,;\t\"\r\n é1/]){0,60}") {
        let folder = folder(&[("t.csv", &text)], &[]);
        let path = folder.path().join("t.csv");
        prop_assert!(Table::read(&path, &[]).is_ok_and(|table| !table.columns.is_empty()) || read(&path, "baseline_only = true").is_err());
        read(&path, "task = 'pmci-smci'").ok();
    }
}

#[test]
fn only_the_t1_of_the_right_visit_is_taken() {
    let list = "Image Data ID,Subject,Group,Visit,Description,Acq Date\nI1,002_S_0001,CN,4_sc,3 Plane Localizer,1/20/2024
I2,002_S_0001,CN,4_sc,Axial T2-FLAIR,1/20/2024\nI3,002_S_0001,CN,4_sc,MPRAGE,1/20/2024\nI4,002_S_0001,CN,4_sc,IR-SPGR,1/20/2024
I5,002_S_0002,AD,4_m24,MPRAGE,1/20/2024\n";
    let visits = "PTID,VISCODE,EXAMDATE,DX\n002_S_0001,bl,2024-01-25,CN\n";
    let adni = folder(
        &[("list.csv", list), ("merge.csv", visits)],
        &["a_I1.nii", "a_I2.nii", "a_I3.nii", "a_I4.nii", "a_I5.nii"],
    );
    let found = |table, settings| members(&read(&adni.path().join(table), settings).unwrap());
    assert_eq!(found("list.csv", ""), ["a_I3.nii CN", "a_I4.nii CN"]);
    assert_eq!(
        [found("merge.csv", ""), found("merge.csv", "filter.Description = 'ir-spgr'")],
        [["a_I3.nii CN"], ["a_I4.nii CN"]]
    );

    let table = "ID,RID,VISCODE,DX\n1,p1,m48,AD\n2,p2,m48,AD\n";
    assert_eq!(
        members(&read(folder(&[("t.csv", table)], &["p1_bl.nii", "p2.nii"]).path(), "").unwrap()),
        ["p2.nii AD"]
    );
    let classes = read(folder(&[], &["AD/a_T1w.nii", "AD/a_FLAIR.nii", "AD/a_mask.nii", "b.nii"]).path(), "").unwrap();
    assert_left_out(&classes, &[("a_FLAIR", "not a T1"), ("a_mask", "not a T1"), ("b", "no label")]);
    let damaged = folder(&[("labels.csv", "id,dx\na,CN,x\n")], &["site1/a.nii", "site2/b.nii"]);
    assert!(read(damaged.path(), "").unwrap_err().to_string().contains("labels.csv: line 2"));
}

#[test]
fn sessions_are_ordered_by_their_names_or_dates() {
    let tables = [
        ("participants.tsv", "participant_id\tdiagnosis\tage\nsub-1\tCN\t70\nsub-2\tAD\t80\n"),
        ("sub-2/sub-2_sessions.tsv", "session_id\tacq_time\nses-post\t2014-01-01T10:00\nses-pre\t2010-01-01T10:00\n"),
    ];
    let scans = ["1_ses-bl", "1_ses-followup", "1_ses-sc", "1_ses-M048", "2_ses-post", "2_ses-pre"]
        .map(|name| format!("sub-{name}_T1w.nii"));
    let folder = folder(&tables, &scans.each_ref().map(String::as_str));
    let first = ["sub-1_ses-bl_T1w.nii CN 70", "sub-1_ses-sc_T1w.nii CN 70", "sub-2_ses-pre_T1w.nii AD 80"];
    assert_eq!(members(&read(folder.path(), "baseline_only = true").unwrap()), first);
    assert!(members(&read(folder.path(), "").unwrap()).contains(&"sub-1_ses-M048_T1w.nii CN 74".into()));
}

#[test]
fn odd_signs_are_not_passed_over() {
    let table = "participant_id,path,diagnosis,age,split\na,a.nii,CN,50,0\nb,b.nii,AD,60,-1\nc,c.nii,AD,70,1\n";
    let folder = folder(&[("t.csv", table)], &["a.nii", "b.nii", "c.nii"]);
    let with = |settings| read(&folder.path().join("t.csv"), settings).unwrap();
    assert_eq!(members(&with("filter.age = '<>60'")), ["a.nii CN 50", "c.nii AD 70"]);
    assert!(Split::new(&with(""), &SplitOptions::default(), 0).err().unwrap().to_string().contains("-1"));
}

#[test]
#[cfg(unix)]
fn what_cannot_be_reached_stays_in_its_class() {
    let folder = folder(&[], &["CN/a.nii", "AD/b.nii"]);
    std::os::unix::fs::symlink("nowhere", folder.path().join("AD/c.nii")).unwrap();
    // Unlike a folder without permissions, a link to itself is shut to root too.
    std::os::unix::fs::symlink("d", folder.path().join("AD/d")).unwrap();
    std::os::unix::fs::symlink("lost+found", folder.path().join("AD/lost+found")).unwrap();
    let cohort = read(folder.path(), "").unwrap();
    assert_eq!(cohort.members.len() + cohort.omissions.len(), 4);
}
