# Turns a page of the Markdown manual into a manual page. A table's rows become a list, which suits any width.

function cells(line, into,    count, i) {
	gsub(/\\\|/, "\001", line)
	gsub(/^\| *| *\|$/, "", line)
	count = split(line, into, / *\| */)
	for (i = 1; i <= count; i++)
		gsub("\001", "|", into[i])
	return count
}

/^```/ { fenced = !fenced; leave(); next }
fenced { example($0); next }
/^$/ { leave(); next }
/^# / { section("description"); next }
/^#/ { sub(/^#+ /, ""); gsub(/[`"]/, ""); section($0); next }
/^    / && block != "item" { example(substr($0, 5)); next }
/^\|[-:| ]+$/ { next }
/^\|/ && block != "table" { leave(); block = "table"; columns = cells($0, heading); next }

/^\|/ {
	count = cells($0, cell)
	print ".TP\n" inline(cell[1])
	for (i = 2; i <= count; i++)
		if (cell[i] != "")
			print inline((columns > 2 && heading[i] !~ /^(Meaning|Does)?$/ ? heading[i] ": " : "") cell[i]) "\n.br"
	next
}

/^- / { leave(); block = "item"; print ".IP \\(bu 2\n" inline(substr($0, 3)); next }
block == "item" { sub(/^ +/, ""); print inline($0); next }
{ prose($0) }
