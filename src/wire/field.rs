//! Every field that the dissector reports, under its Wireshark name.

/// A row is `Variant "name";`. `secret` marks key material and identities. Braces list the bit fields of a word, each
/// with its mask: the dissector reports the word and then its parts.
macro_rules! fields {
    (@secret) => { false };
    (@secret secret) => { true };
    ($($field:ident $name:literal $($secret:ident)? $({ $($part:ident $part_name:literal $mask:literal,)+ })?;)+) => {
        /// A field of a frame. `field as usize` is dense, from 0 to [`Field::COUNT`].
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[repr(u16)]
        pub enum Field {
            $(#[doc = $name] $field, $($(#[doc = $part_name] $part,)+)?)+
        }

        impl Field {
            pub const ALL: &'static [Field] = &[$(Field::$field, $($(Field::$part,)+)?)+];
            pub const COUNT: usize = Field::ALL.len();

            /// The name that Wireshark gives the field.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Field::$field => $name, $($(Field::$part => $part_name,)+)?)+
                }
            }

            pub fn from_name(name: &str) -> Option<Field> {
                Field::ALL.iter().copied().find(|field| field.name() == name)
            }

            /// Whether the value helps to guess a key or names a person. Overwriting the bytes of such a field changes
            /// no other field, as long as zero stays zero.
            #[inline]
            pub const fn is_secret(self) -> bool {
                match self {
                    $(Field::$field => fields!(@secret $($secret)?),)+
                    _ => false,
                }
            }

            /// The bit fields that are reported right after this word, with their masks.
            #[inline]
            pub const fn parts(self) -> &'static [(Field, u64)] {
                match self {
                    $(Field::$field => &[$($((Field::$part, $mask),)+)?],)+
                    _ => &[],
                }
            }
        }
    };
}

impl std::fmt::Display for Field {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(self.name())
    }
}

fields! {
    // MAC header
    TypeSubtype "wlan.fc.type_subtype";
    FcVersion "wlan.fc.version";
    FcType "wlan.fc.type";
    FcSubtype "wlan.fc.subtype";
    Flags "wlan.flags" {
        Ds "wlan.fc.ds" 0x03,
        ToDs "wlan.fc.tods" 0x01,
        FromDs "wlan.fc.fromds" 0x02,
        MoreFragments "wlan.fc.frag" 0x04,
        Retry "wlan.fc.retry" 0x08,
        PowerManagement "wlan.fc.pwrmgt" 0x10,
        MoreData "wlan.fc.moredata" 0x20,
        Protected "wlan.fc.protected" 0x40,
        Order "wlan.fc.order" 0x80,
    };
    Duration "wlan.duration";
    PollAid "wlan.aid";
    Receiver "wlan.ra";
    Transmitter "wlan.ta";
    Destination "wlan.da";
    Source "wlan.sa";
    Bssid "wlan.bssid";
    Fragment "wlan.frag";
    Sequence "wlan.seq";
    Qos "wlan.qos" {
        QosTid "wlan.qos.tid" 0x000f,
        QosAckPolicy "wlan.qos.ack" 0x0060,
    };
    QosEosp "wlan.qos.eosp";
    QosBit4 "wlan.qos.bit4";
    QosAmsdu "wlan.qos.amsdupresent";
    HtControl "wlan.htc";
    WepIv "wlan.wep.iv" secret;
    WepKeyIndex "wlan.wep.key";

    // Fixed fields of management frames
    Tsf "wlan.fixed.timestamp";
    BeaconInterval "wlan.fixed.beacon";
    Capabilities "wlan.fixed.capabilities" {
        CapEss "wlan.fixed.capabilities.ess" 0x0001,
        CapIbss "wlan.fixed.capabilities.ibss" 0x0002,
        CapReserved1 "wlan.fixed.capabilities.reserved1" 0x0004,
        CapReserved2 "wlan.fixed.capabilities.reserved2" 0x0008,
        CapPrivacy "wlan.fixed.capabilities.privacy" 0x0010,
        CapShortPreamble "wlan.fixed.capabilities.short_preamble" 0x0020,
        CapReserved3 "wlan.fixed.capabilities.reserved3" 0x0040,
        CapReserved4 "wlan.fixed.capabilities.reserved4" 0x0080,
        CapSpectrumManagement "wlan.fixed.capabilities.spec_man" 0x0100,
        CapQos "wlan.fixed.capabilities.qos" 0x0200,
        CapShortSlotTime "wlan.fixed.capabilities.short_slot_time" 0x0400,
        CapApsd "wlan.fixed.capabilities.apsd" 0x0800,
        CapRadioMeasurement "wlan.fixed.capabilities.radio_measurement" 0x1000,
        CapEpd "wlan.fixed.capabilities.epd" 0x2000,
        CapReserved5 "wlan.fixed.capabilities.reserved5" 0x4000,
        CapReserved6 "wlan.fixed.capabilities.reserved6" 0x8000,
    };
    ListenInterval "wlan.fixed.listen_ival";
    CurrentAp "wlan.fixed.current_ap";
    Aid "wlan.fixed.aid";
    StatusCode "wlan.fixed.status_code";
    ReasonCode "wlan.fixed.reason_code";
    AuthAlgorithm "wlan.fixed.auth.alg";
    AuthSequence "wlan.fixed.auth_seq";
    SaeMessageType "wlan.fixed.sae_message_type";
    SaeGroup "wlan.fixed.finite_cyclic_group";
    SaeToken "wlan.fixed.anti_clogging_token" secret;
    SaeScalar "wlan.fixed.scalar" secret;
    SaeElement "wlan.fixed.finite_field_element" secret;
    SaeSendConfirm "wlan.fixed.send_confirm";
    SaeConfirm "wlan.fixed.confirm" secret;

    // Action frames
    Category "wlan.fixed.category_code";
    ActionCode "wlan.fixed.action_code";
    PublicAction "wlan.fixed.publicact";
    DialogToken "wlan.fixed.dialog_token";
    RmDialogToken "wlan.rm.dialog_token";
    RmRepetitions "wlan.rm.repetitions";
    BlockAckParameters "wlan.fixed.baparams" {
        BlockAckAmsdu "wlan.fixed.baparams.amsdu" 0x0001,
        BlockAckPolicy "wlan.fixed.baparams.policy" 0x0002,
        BlockAckTid "wlan.fixed.baparams.tid" 0x003c,
        BlockAckBuffers "wlan.fixed.baparams.buffersize" 0xffc0,
    };
    BlockAckTimeout "wlan.fixed.batimeout";
    DelbaParameters "wlan.fixed.delba.param" {
        DelbaInitiator "wlan.fixed.delba.param.initiator" 0x0800,
        DelbaTid "wlan.fixed.delba.param.tid" 0xf000,
    };
    FtStation "wlan.fixed.sta_address";
    FtTargetAp "wlan.fixed.target_ap_address";
    SaQueryTransaction "wlan.fixed.transaction_id";
    BtmQueryReason "wlan.fixed.bss_transition_query_reason";
    BtmCandidateList "wlan.fixed.request_mode.pref_cand";
    BtmAbridged "wlan.fixed.request_mode.abridged";
    BtmDisassocImminent "wlan.fixed.request_mode.disassoc_imminent";
    BtmTerminationIncluded "wlan.fixed.request_mode.bss_term_included";
    BtmEssDisassocImminent "wlan.fixed.request_mode.ess_disassoc_imminent";
    BtmDisassocTimer "wlan.fixed.disassoc_timer";
    BtmValidityInterval "wlan.fixed.validity_interval";
    BtmStatus "wlan.fixed.bss_transition_status_code";
    BtmTerminationDelay "wlan.fixed.bss_termination_delay";
    BtmTargetBss "wlan.fixed.bss_transition_target_bss";

    // Elements
    TagNumber "wlan.tag.number";
    TagLength "wlan.tag.length";
    ExtTagNumber "wlan.ext_tag.number";
    ExtTagLength "wlan.ext_tag.length";
    Ssid "wlan.ssid";
    SupportedRate "wlan.supported_rates";
    ExtendedRate "wlan.extended_supported_rates";
    DsChannel "wlan.ds.current_channel";
    DtimCount "wlan.tim.dtim_count";
    DtimPeriod "wlan.tim.dtim_period";
    TimBitmapControl "wlan.tim.bmapctl";
    CountryCode "wlan.country_info.code";
    CountryEnvironment "wlan.country_info.environment";
    LoadStations "wlan.qbss.scount";
    LoadUtilization "wlan.qbss.cu";
    LoadCapacity "wlan.qbss.adc";
    ChallengeText "wlan.tag.challenge_text" secret;
    CsaMode "wlan.csa.channel_switch_mode";
    CsaChannel "wlan.csa.new_channel_number";
    CsaCount "wlan.csa.channel_switch.count";
    ExtendedCsa "wlan.fixed.extchansw" {
        ExtendedCsaMode "wlan.fixed.extchansw.switchmode" 0x0000_00ff,
        ExtendedCsaClass "wlan.fixed.extchansw.new.opeclass" 0x0000_ff00,
        ExtendedCsaChannel "wlan.fixed.extchansw.new.channumber" 0x00ff_0000,
        ExtendedCsaCount "wlan.extchansw.switchcount" 0xff00_0000,
    };
    NeighborBssid "wlan.nreport.bssid";
    NeighborClass "wlan.nreport.opeclass";
    NeighborChannel "wlan.nreport.channumber";
    TimeoutType "wlan.timeout_int.type";
    TimeoutValue "wlan.timeout_int.value";
    MaxIdlePeriod "wlan.bss_max_idle.period";
    ExtendedCapabilities "wlan.extcap";
    ExtCapBssTransition "wlan.extcap.b19";
    VendorOui "wlan.tag.oui";
    VendorType "wlan.tag.vendor.oui.type";
    MmieKeyId "wlan.mmie.keyid";
    MmieMic "wlan.mmie.mic" secret;

    // Wi-Fi 4 to 7
    HtCapabilities "wlan.ht.capabilities";
    HtAmpduParameters "wlan.ht.ampduparam";
    HtPrimaryChannel "wlan.ht.info.primarychannel";
    HtOperation "wlan.ht.info.delim1";
    VhtCapabilities "wlan.vht.capabilities";
    VhtRxMcsMap "wlan.vht.mcsset.rxmcsmap";
    VhtTxMcsMap "wlan.vht.mcsset.txmcsmap";
    VhtChannelWidth "wlan.vht.op.channelwidth";
    VhtCenter0 "wlan.vht.op.channelcenter0";
    VhtCenter1 "wlan.vht.op.channelcenter1";
    HeMacCapabilities "wlan.ext_tag.he_mac_caps";
    HeChannelWidths "wlan.ext_tag.he_phy_cap.fbytes";
    HeOperation "wlan.ext_tag.he_operation.params";
    HeBssColor "wlan.ext_tag.bss_color_information";
    HeBasicMcs "wlan.ext_tag.he_operation.basic_he_mcs_and_nss";
    HePrimaryChannel "wlan.ext_tag.he_operation.6ghz.primary_channel";
    EhtMacCapabilities "wlan.eht.mac_capabilities_info";
    EhtChannelWidth "wlan.eht.eht_operation_information.control.channel_width";
    EhtCenter0 "wlan.eht.eht_operation_information.ccfs0";
    EhtCenter1 "wlan.eht.eht_operation_information.ccfs1";
    MultiLinkControl "wlan.eht.multi_link.control" {
        MultiLinkType "wlan.eht.multi_link.control.type" 0x0007,
    };
    MultiLinkAddress "wlan.eht.multi_link.common_info.mld_mac_address";
    MultiLinkId "wlan.eht.multi_link.common_info.link_id_subfield.link_id";

    // RSN, RSNX and WPA
    RsnVersion "wlan.rsn.version";
    RsnGroupOui "wlan.rsn.gcs.oui";
    RsnGroupType "wlan.rsn.gcs.type";
    RsnPairwiseCount "wlan.rsn.pcs.count";
    RsnPairwiseOui "wlan.rsn.pcs.oui";
    RsnPairwiseType "wlan.rsn.pcs.type";
    RsnAkmCount "wlan.rsn.akms.count";
    RsnAkmOui "wlan.rsn.akms.oui";
    RsnAkmType "wlan.rsn.akms.type";
    RsnCapabilities "wlan.rsn.capabilities" {
        RsnPreauth "wlan.rsn.capabilities.preauth" 0x0001,
        RsnNoPairwise "wlan.rsn.capabilities.no_pairwise" 0x0002,
        RsnPtksaCounters "wlan.rsn.capabilities.ptksa_replay_counter" 0x000c,
        RsnGtksaCounters "wlan.rsn.capabilities.gtksa_replay_counter" 0x0030,
        RsnMfpRequired "wlan.rsn.capabilities.mfpr" 0x0040,
        RsnMfpCapable "wlan.rsn.capabilities.mfpc" 0x0080,
        RsnJointMultiBand "wlan.rsn.capabilities.jmr" 0x0100,
        RsnPeerKey "wlan.rsn.capabilities.peerkey" 0x0200,
        RsnSppCapable "wlan.rsn.capabilities.spp_a_msdu_cap" 0x0400,
        RsnSppRequired "wlan.rsn.capabilities.spp_a_msdu_req" 0x0800,
        RsnPbac "wlan.rsn.capabilities.pbac" 0x1000,
        RsnExtendedKeyId "wlan.rsn.capabilities.extended_key_id_iaf" 0x2000,
        RsnOcvCapable "wlan.rsn.capabilities.ocvc" 0x4000,
    };
    RsnPmkidCount "wlan.rsn.pmkid.count";
    RsnPmkid "wlan.pmkid.akms" secret;
    RsnManagementOui "wlan.rsn.gmcs.oui";
    RsnManagementType "wlan.rsn.gmcs.type";
    Rsnx "wlan.rsnx";
    RsnxLength "wlan.rsnx.length";
    RsnxProtectedTwt "wlan.rsnx.protected_twt_operations_support";
    RsnxHashToElement "wlan.rsnx.sae_hash_to_element";
    RsnxSaePk "wlan.rsnx.sae_pk";
    WpaVersion "wlan.wfa.ie.wpa.version";
    WpaGroupOui "wlan.wfa.ie.wpa.mcs.oui";
    WpaGroupType "wlan.wfa.ie.wpa.mcs.type";
    WpaPairwiseCount "wlan.wfa.ie.wpa.ucs.count";
    WpaPairwiseOui "wlan.wfa.ie.wpa.ucs.oui";
    WpaPairwiseType "wlan.wfa.ie.wpa.ucs.type";
    WpaAkmCount "wlan.wfa.ie.wpa.akms.count";
    WpaAkmOui "wlan.wfa.ie.wpa.akms.oui";
    WpaAkmType "wlan.wfa.ie.wpa.type";

    // Fast transition, OWE, FILS and the elements of SAE
    MobilityDomain "wlan.mobility_domain.mdid";
    FtCapabilities "wlan.mobility_domain.ft_capab" {
        FtOverDs "wlan.mobility_domain.ft_capab.ft_over_ds" 0x01,
        FtResourceRequest "wlan.mobility_domain.ft_capab.resource_req" 0x02,
    };
    FtMicControl "wlan.ft.mic_control" {
        FtElementCount "wlan.ft.mic_control.element_count" 0xff00,
    };
    FtMic "wlan.ft.mic" secret;
    FtAnonce "wlan.ft.anonce" secret;
    FtSnonce "wlan.ft.snonce" secret;
    FtSubelement "wlan.ft.subelem.id";
    FtR1KeyHolder "wlan.ft.subelem.r1kh_id";
    FtR0KeyHolder "wlan.ft.subelem.r0kh_id";
    FtGtkKeyId "wlan.ft.subelem.gtk.key_id";
    FtGtkLength "wlan.ft.subelem.gtk.key_length";
    FtGtk "wlan.ft.subelem.gtk.key_encrypted" secret;
    FtIgtkKeyId "wlan.ft.subelem.igtk.key_id";
    FtIgtkLength "wlan.ft.subelem.igtk.key_length";
    FtIgtk "wlan.ft.subelem.igtk.key" secret;
    FtSubelementData "wlan.ft.subelem.data" secret;
    OweGroup "wlan.ext_tag.owe_dh_parameter.group";
    OwePublicKey "wlan.ext_tag.owe_dh_parameter.public_key" secret;
    FilsNonce "wlan.ext_tag.fils.nonce" secret;
    FilsSession "wlan.ext_tag.fils.session" secret;
    FilsEncrypted "wlan.ext_tag.fils.encrypted_data" secret;
    WrappedData "wlan.ext_tag.fils.wrapped_data" secret;
    SaePasswordId "wlan.ext_tag.sae.password_identifier" secret;
    SaeTokenContainer "wlan.ext_tag.sae.anti_clogging_token" secret;
    SaeRejectedGroup "wlan.ext_tag.rejected_groups.group";

    // EAPOL
    EtherType "llc.type";
    EapolVersion "eapol.version";
    EapolType "eapol.type";
    EapolLength "eapol.len";
    KeyDescriptor "eapol.keydes.type";
    KeyMessage "wlan_rsna_eapol.keydes.msgnr";
    KeyInfo "wlan_rsna_eapol.keydes.key_info" {
        KeyVersion "wlan_rsna_eapol.keydes.key_info.keydes_version" 0x0007,
        KeyPairwise "wlan_rsna_eapol.keydes.key_info.key_type" 0x0008,
        KeyIndex "wlan_rsna_eapol.keydes.key_info.key_index" 0x0030,
        KeyInstall "wlan_rsna_eapol.keydes.key_info.install" 0x0040,
        KeyAck "wlan_rsna_eapol.keydes.key_info.key_ack" 0x0080,
        KeyHasMic "wlan_rsna_eapol.keydes.key_info.key_mic" 0x0100,
        KeySecure "wlan_rsna_eapol.keydes.key_info.secure" 0x0200,
        KeyError "wlan_rsna_eapol.keydes.key_info.error" 0x0400,
        KeyRequest "wlan_rsna_eapol.keydes.key_info.request" 0x0800,
        KeyEncrypted "wlan_rsna_eapol.keydes.key_info.encrypted_key_data" 0x1000,
        KeySmk "wlan_rsna_eapol.keydes.key_info.smk_message" 0x2000,
    };
    KeyLength "eapol.keydes.key_len";
    KeyReplayCounter "eapol.keydes.replay_counter";
    KeyNonce "wlan_rsna_eapol.keydes.nonce" secret;
    KeyIv "eapol.keydes.key_iv" secret;
    KeyRsc "wlan_rsna_eapol.keydes.rsc";
    KeyId "wlan_rsna_eapol.keydes.id";
    KeyMic "wlan_rsna_eapol.keydes.mic" secret;
    KeyDataLength "wlan_rsna_eapol.keydes.data_len";
    KeyData "wlan_rsna_eapol.keydes.data" secret;
    KdePmkid "wlan.rsn.ie.pmkid" secret;
    KdeGtk "wlan.rsn.ie.gtk_kde.gtk" secret;
    KdeIgtk "wlan.rsn.ie.igtk.kde.igtk" secret;
    KdeAddress "wlan.rsn.ie.mac_address_kde.mac_address";

    // EAP
    EapCode "eap.code";
    EapId "eap.id";
    EapLength "eap.len";
    EapType "eap.type";
    EapIdentity "eap.identity" secret;
    EapDesiredType "eap.desired_type";
    EapTlsFlags "eap.tls.flags" {
        EapTlsHasLength "eap.tls.flags.len_included" 0x80,
        EapTlsMoreFragments "eap.tls.flags.more_fragments" 0x40,
        EapTlsStart "eap.tls.flags.start" 0x20,
    };
    EapTlsVersion "eap.tls.flags.version";
    EapTlsLength "eap.tls.len";
    TlsContentType "tls.record.content_type";
    TlsHandshakeType "tls.handshake.type";
    TlsAlertLevel "tls.alert_message.level";
    TlsAlertDescription "tls.alert_message.desc";

    // ARP, IP and above
    ArpOpcode "arp.opcode";
    ArpSenderMac "arp.src.hw_mac";
    ArpSenderIp "arp.src.proto_ipv4";
    ArpTargetMac "arp.dst.hw_mac";
    ArpTargetIp "arp.dst.proto_ipv4";
    IpLength "ip.len";
    IpTtl "ip.ttl";
    IpProtocol "ip.proto";
    IpSource "ip.src";
    IpDestination "ip.dst";
    Ipv6Length "ipv6.plen";
    Ipv6NextHeader "ipv6.nxt";
    Ipv6HopLimit "ipv6.hlim";
    Ipv6Source "ipv6.src";
    Ipv6Destination "ipv6.dst";
    IcmpType "icmp.type";
    IcmpCode "icmp.code";
    Icmpv6Type "icmpv6.type";
    Icmpv6Code "icmpv6.code";
    UdpSourcePort "udp.srcport";
    UdpDestinationPort "udp.dstport";
    UdpLength "udp.length";
    TcpSourcePort "tcp.srcport";
    TcpDestinationPort "tcp.dstport";
    TcpFlags "tcp.flags";
    DhcpOp "dhcp.type";
    DhcpXid "dhcp.id";
    DhcpYourIp "dhcp.ip.your";
    DhcpClientMac "dhcp.hw.mac_addr";
    DhcpMessageType "dhcp.option.dhcp";
    DnsId "dns.id";
    DnsResponse "dns.flags.response";
    DnsRcode "dns.flags.rcode";
    DnsQueryName "dns.qry.name";
    DnsQueryType "dns.qry.type";
}
