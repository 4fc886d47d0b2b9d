use casita_engine::prelude::*;

/// Lists this session's latest 10,000 actions, each with the bytes in the cache before it, at its peak and after it.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct History {}

impl Action for History {
    fn run(&self, cx: &Context) -> Result<Results> {
        let history = cx.session.history.lock();
        let events = || history.iter();
        let table = ResultTable::new("History")
            .text("Action", events().map(|event| &event.action))
            .text("Table", events().map(|event| &event.table))
            .int("BytesBefore", events().map(|event| event.bytes_before))
            .int(
                "BytesPeak",
                events().map(|event| {
                    event.bytes_after.max(event.bytes_before + event.performance.cache_peak_bytes)
                }),
            )
            .int("BytesAfter", events().map(|event| event.bytes_after))
            .int("MovedBytes", events().map(|event| event.performance.data_movement_bytes))
            .times("Started", events().map(|event| event.started))
            .double("Seconds", events().map(|event| event.performance.elapsed_time))
            .int("Succeeded", events().map(|event| event.succeeded));
        Ok(table.into())
    }
}
