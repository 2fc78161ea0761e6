# What both converters share: escaping, and paragraphs with indented examples between them.

function escape(text) {
	gsub(/\\/, "\\\\e", text)
	gsub(/-/, "\\-", text)
	gsub(/'/, "\\(aq", text)
	gsub(/µ/, "\\(mc", text)
	gsub(/×/, "\\(mu", text)
	return "\\&" text
}

# `code` and **strong** become bold, and a link becomes its text.
function inline(text,    out, part) {
	while (match(text, /\[[^]]*\]\([^)]*\)/)) {
		part = substr(text, RSTART + 1, RLENGTH - 1)
		text = substr(text, 1, RSTART - 1) substr(part, 1, index(part, "](") - 1) substr(text, RSTART + RLENGTH)
	}
	text = escape(text)
	while (match(text, /`|\*\*/)) {
		bold = !bold
		out = out substr(text, 1, RSTART - 1) (bold ? "\\fB" : "\\fR")
		text = substr(text, RSTART + RLENGTH)
	}
	return out text
}

function leave() {
	if (block == "example")
		print ".EE\n.RE"
	block = ""
	bold = 0
}

function section(title) {
	leave()
	print ".SH \"" toupper(title) "\""
}

function example(line) {
	if (block != "example")
		print ".PP\n.RS 2\n.EX"
	block = "example"
	print escape(line)
}

function prose(line) {
	if (block != "prose") {
		leave()
		print ".PP"
	}
	block = "prose"
	print inline(line)
}

BEGIN {
	print ".TH \"" toupper(page) "\" " number " \"\" \"selfprof " version "\" \"selfprof\""
	print ".nh\n.ad l\n.SH NAME\n" page " \\- " substr(escape(summary), 3)
}

END {
	section("see also")
	print escape(others)
}
