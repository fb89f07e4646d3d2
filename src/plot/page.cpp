#include <vrank/plot/page.hpp>

#include <fmt/format.h>

#include "assets.hpp"
#include "escape.hpp"
#include "svg.hpp"

namespace vrank::plot {
namespace {

std::string element(std::string_view tag, std::string_view text, std::string_view attributes = {}) {
  return fmt::format("<{0}{1}>{2}</{0}>", tag, attributes, escape(text));
}

}  // namespace

Page::Page(std::string_view title) : title_(title), body_(element("h1", title) + '\n') {}

void Page::heading(std::string_view text) { body_ += element("h2", text) + '\n'; }

void Page::paragraph(std::string_view text) { body_ += element("p", text) + '\n'; }

void Page::warnings(std::string_view title, const std::vector<std::string>& items) {
  if (items.empty()) return;
  body_ += "<aside>" + element("b", title) + "<ul>\n";
  for (const std::string& item : items) body_ += element("li", item) + '\n';
  body_ += "</ul></aside>\n";
}

void Page::charts(const std::vector<Chart>& charts) { body_ += draw(charts); }

void Page::table(const Table& rows, std::string_view right, std::string_view folded) {
  if (!folded.empty()) body_ += "<details>" + element("summary", folded);
  body_ += "<div class=\"table\"><table>\n";
  for (const auto& row : rows) {
    body_ += "<tr>";
    for (std::size_t i = 0; i < row.size(); ++i) {
      body_ += element(&row == rows.data() ? "th" : "td", row[i],
                       i < right.size() && right[i] == 'r' ? " class=\"r\"" : "");
    }
    body_ += "</tr>\n";
  }
  body_ += folded.empty() ? "</table></div>\n" : "</table></div></details>\n";
}

std::string Page::html() const {
  return fmt::format(R"(<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="generator" content="vrank, page format 1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
{}
<style>{}</style>
</head>
<body>
{}<div id="tip" hidden></div>
<script>{}</script>
</body>
</html>
)",
                     element("title", title_), style(), body_, script());
}

}  // namespace vrank::plot
