//! Puts the records that matching made among those that the processes made at the same time.
//!
//! The matched ones come last, but before the end of a location. The exception is a `Receive`, which follows its
//! `RequestDone`, and so lies inside the call that completed it.

use tracemill_model::{Kind, Record};

/// At each time, the matched records have come after the others.
pub fn put_in_order(batch: &mut [Record]) {
    let moves = |record: &Record| matches!(record.kind, Kind::End | Kind::Receive { .. } | Kind::UndrawnReceive { .. });
    let mut ended = Vec::new();
    let mut start = 0;
    while let Some(found) = batch[start..].iter().position(moves).map(|position| start + position) {
        let time = batch[found].time;
        let earlier = batch[..found].iter().rev().take_while(|record| record.time == time).count();
        start = found + batch[found..].iter().take_while(|record| record.time == time).count();
        let ties = &mut batch[found - earlier..start];
        // They share one time, so that field can hold the place of each while they are sorted. No place is 0.
        for (record, place) in ties.iter_mut().zip(1..) {
            record.time = place;
            match record.kind {
                Kind::End => record.time = u64::MAX,
                Kind::RequestDone { send: false, .. } => ended.push((record.location, place)),
                _ => {}
            }
        }
        ended.sort_unstable();
        for position in earlier..ties.len() {
            let Record { location, kind: Kind::Receive { .. } | Kind::UndrawnReceive { .. }, .. } = ties[position]
            else {
                continue;
            };
            let first_free = ended.partition_point(|&end| end < (location, 1));
            if let Some((_, place)) = ended.get_mut(first_free).filter(|(own, _)| *own == location) {
                // A message that takes no time has its `Send` just before, which must stay there.
                let id = |record: &Record| record.arrow().map(|tip| tip.id);
                let has_send =
                    position > 0 && id(&ties[position]).is_some_and(|own| id(&ties[position - 1]) == Some(own));
                let place = std::mem::take(place);
                ties[position - usize::from(has_send)..=position].iter_mut().for_each(|record| record.time = place);
            }
        }
        ties.sort_by_key(|record| record.time);
        ties.iter_mut().for_each(|record| record.time = time);
        ended.clear();
    }
}
