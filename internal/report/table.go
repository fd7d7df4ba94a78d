package report

// Table prints rows with their columns lined up.
func (t *Text) Table(rows [][]string) {
	t.print(func(p *page) {
		var widths []int
		for _, row := range rows {
			for i, cell := range row {
				if i == len(widths) {
					widths = append(widths, 0)
				}
				widths[i] = max(widths[i], width(cleanLine(cell)))
			}
		}
		for _, row := range rows {
			cells := make([]string, len(row))
			for i, cell := range row {
				cells[i] = pad(cleanLine(cell), widths[i]+2)
			}
			p.line(cells...)
		}
	})
}

// Plural counts a noun that takes an s.
func Plural(n int, noun string) string { return plural(n, noun) }
