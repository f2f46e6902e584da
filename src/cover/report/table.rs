use super::{Report, Summary};

impl Report {
    /// One row a file, for a terminal.
    pub fn table(&self) -> String {
        let row = |name: &str, summary: Summary| {
            let printable = name.replace(char::is_control, "\u{fffd}");
            let figures = summary
                .columns()
                .into_iter()
                .flat_map(|ratio| [ratio.percent(), ratio.to_string()]);
            [printable].into_iter().chain(figures).collect()
        };
        let mut rows: Vec<Vec<String>> =
            vec![["File", "Lines", "", "Branches", "", "Functions", ""].map(String::from).into()];
        rows.extend(self.files.iter().map(|file| row(&file.name, file.summary)));
        rows.push(row("Total", self.summary));

        let width =
            |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
        let widths: Vec<_> = (0..rows[0].len()).map(width).collect();
        let line = |row: &Vec<String>| {
            let figures =
                row.iter().zip(&widths).skip(1).map(|(cell, width)| format!("  {cell:>width$}"));
            format!("{:1$}{2}", row[0], widths[0], figures.collect::<String>())
                .trim_end()
                .to_owned()
                + "\n"
        };
        rows.iter().map(line).collect()
    }
}
