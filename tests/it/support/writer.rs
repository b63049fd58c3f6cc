//! The parts of pcap and pcapng files, in either byte order.

#[derive(Clone, Copy)]
pub struct Writer {
    pub big_endian: bool,
}

pub const WRITERS: [Writer; 2] = [Writer { big_endian: false }, Writer { big_endian: true }];

impl Writer {
    /// Numbers, each with its width in bytes.
    pub fn numbers(self, numbers: &[(i64, usize)]) -> Vec<u8> {
        let bytes = |&(number, width): &(i64, usize)| match self.big_endian {
            true => number.to_be_bytes()[8 - width..].to_vec(),
            false => number.to_le_bytes()[..width].to_vec(),
        };
        numbers.iter().flat_map(bytes).collect()
    }

    pub fn words(self, words: &[i64]) -> Vec<u8> {
        words.iter().flat_map(|&word| self.numbers(&[(word, 4)])).collect()
    }

    pub fn block(self, kind: i64, parts: &[&[u8]]) -> Vec<u8> {
        let body = padded(&parts.concat());
        let len = 12 + body.len() as i64;
        [self.words(&[kind, len]), body, self.words(&[len])].concat()
    }

    pub fn section(self) -> Vec<u8> {
        self.block(0x0a0d_0d0a, &[&self.numbers(&[(0x1a2b_3c4d, 4), (1, 2), (0, 2), (-1, 8)])])
    }

    pub fn interface(self, link_type: i64, snapshot_len: i64, options: &[(i64, &[u8])]) -> Vec<u8> {
        let option =
            |&(code, value): &(i64, &[u8])| [self.numbers(&[(code, 2), (value.len() as i64, 2)]), padded(value)];
        let options = options.iter().flat_map(option).collect::<Vec<_>>().concat();
        self.block(1, &[&self.numbers(&[(link_type, 2), (0, 2), (snapshot_len, 4)]), &options])
    }
}

fn padded(bytes: &[u8]) -> Vec<u8> {
    [bytes, &[0; 3][..bytes.len().wrapping_neg() % 4]].concat()
}
