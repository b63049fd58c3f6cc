//! An address means the same in any usual spelling, wherever it is typed.

use airlint::serve::proto::{ListAlertsRequest, ListStationsRequest};
use airlint::wire::Mac;

use super::air::{AP, refused, station};
use super::harness::{Site, json_values};
use crate::support::output_of;

/// As Windows, Cisco, Huawei, HP, RADIUS servers, macOS and SNMP write it.
fn spellings(mac: Mac) -> [String; 8] {
    let digits = mac.to_string().replace(':', "");
    let grouped =
        |width: usize, mark| Vec::from_iter((0..12).step_by(width).map(|at| &digits[at..at + width])).join(mark);
    let short = mac.0.map(|byte| format!("{byte:x}")).join(":");
    let upper = |mark| grouped(2, mark).to_uppercase();
    [upper("-"), grouped(4, "."), grouped(4, "-"), grouped(6, "-"), upper(""), short, upper(" "), format!("0x{digits}")]
}

#[test]
fn in_settings_options_and_requests() {
    // Unquoted, several of these would be numbers to YAML.
    let (site, heard) = (Site::new(), station(99));
    let muted = Vec::from_iter((0..8).map(|number| spellings(station(number))[number as usize].clone()));
    let listed = spellings(AP).join(", ");
    site.write("airlint.yaml", format!("detect: {{mute_stations: [{}], bssids: [{listed}]}}", muted.join(", ")));
    let mut daemon = site.start(&format!("-r - --mute-station {}", spellings(station(8))[1]));
    let mut air = daemon.air();
    (0..=8).chain([99]).for_each(|number| air.send(&refused(number)));
    let alert = daemon.alert_for(heard);
    assert_eq!(daemon.alerts().len(), 1);

    let mut client = daemon.client();
    for (station, bssid) in spellings(heard).into_iter().zip(spellings(AP)) {
        let request = ListAlertsRequest { station, bssid: bssid.clone(), ..ListAlertsRequest::default() };
        assert_eq!(client.call(async |stub| stub.list_alerts(request).await).unwrap().alerts[0].id, alert.id);
        let request = ListStationsRequest { bssid, ..ListStationsRequest::default() };
        assert_eq!(client.call(async |stub| stub.list_stations(request).await).unwrap().stations.len(), 10);
    }
    let ask = format!("alerts --json --station {} --bssid {}", spellings(heard)[0], spellings(AP)[1]);
    assert_eq!(json_values(&output_of(&mut daemon.ask(&ask)))[0]["id"], alert.id);
}
