//! `s3.delete.tags.*`, with which a bucket's lifecycle rules can take over deleting.

use std::collections::BTreeMap;
use std::sync::Arc;

use http::Method;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::requests::{Direct, failure, request};
use super::store::Hook;

const RESERVED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~').remove(b'/');

/// Adds `tags` to those that an object has. `bucket` is the bucket's URL.
pub(super) fn tagger(direct: Direct, bucket: String, tags: BTreeMap<String, String>) -> Hook {
    let tags = Arc::new(tags);
    Box::new(move |path| {
        let uri = format!("{bucket}/{}?tagging", utf8_percent_encode(path.as_ref(), RESERVED));
        let (direct, tags) = (direct.clone(), tags.clone());
        Box::pin(async move {
            let stored = direct.send(request(Method::GET, &uri, String::new())?).await?;
            let mut all = parse(&String::from_utf8_lossy(&stored)).map_err(failure)?;
            all.extend(tags.as_ref().clone());
            direct.send(request(Method::PUT, &uri, print(&all))?).await.map(drop)
        })
    })
}

fn parse(xml: &str) -> Result<BTreeMap<String, String>, roxmltree::Error> {
    let document = roxmltree::Document::parse(xml)?;
    let tags = document.descendants().filter(|node| node.has_tag_name("Tag"));
    let part = |tag: roxmltree::Node, name| {
        let part = tag.children().find(|node| node.has_tag_name(name));
        part.and_then(|node| node.text()).unwrap_or_default().to_owned()
    };
    Ok(tags.map(|tag| (part(tag, "Key"), part(tag, "Value"))).collect())
}

fn print(tags: &BTreeMap<String, String>) -> String {
    let escape = |text: &str| text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let tag = |(key, value): (&String, &String)| {
        format!("<Tag><Key>{}</Key><Value>{}</Value></Tag>", escape(key), escape(value))
    };
    format!(
        r#"<Tagging xmlns="http://s3.amazonaws.com/doc/2006-03-01/"><TagSet>{}</TagSet></Tagging>"#,
        String::from_iter(tags.iter().map(tag))
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tag_stays_text() {
        let tags = BTreeMap::from([("a<b".into(), "</Value>&".into()), ("c".into(), "".into())]);
        assert_eq!(parse(&print(&tags)), Ok(tags));
    }
}
