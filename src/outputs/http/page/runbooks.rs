//! The runbooks, served by the exporter so that an alert's link needs no other site.

use maud::{Markup, PreEscaped, html};
use pulldown_cmark::{Event, Parser, Tag};

const RUNBOOKS: &str = include_str!("../../../../docs/runbooks.md");

pub fn render() -> Markup {
    let mut events: Vec<Event> = Parser::new(RUNBOOKS).collect();
    for index in 1..events.len() {
        // The anchors are those that GitHub gives the same headings.
        if let [Event::Start(Tag::Heading { id, .. }), Event::Text(title)] = &mut events[index - 1..=index] {
            *id = Some(title.to_lowercase().into());
        }
    }
    let mut text = String::new();
    pulldown_cmark::html::push_html(&mut text, events.into_iter());
    html! { article.manual { (PreEscaped(text)) } }
}
