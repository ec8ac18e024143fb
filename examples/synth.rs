// The suite of synth_test.cc, for `cargo test`. It takes the same BUG.
pub struct Synth {
    pub buffer: Vec<f32>,
    pub history: Option<Vec<f32>>,
}

impl Synth {
    pub fn process(&mut self, level: f32) {
        self.buffer.fill(level);
        if let Some(history) = &mut self.history {
            history.push(level);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Synth;

    fn has_bug(name: &str) -> bool {
        option_env!("BUG") == Some(name)
    }

    #[test]
    fn starts() {
        for _ in 0..10 {
            let synth = Synth { buffer: vec![0.0; 64], history: None };
            assert_eq!(synth.buffer.len(), 64);
            if has_bug("leak") {
                std::mem::forget(synth);
            }
        }
    }

    #[test]
    fn plays() {
        let mut synth = Synth { buffer: vec![0.0; 256], history: has_bug("history").then(Vec::new) };
        synth.process(0.5);
        assert_eq!(synth.buffer[0], 0.5);
    }
}
