//! The error of something that is tried again and again. It is logged when it changes.

use arc_swap::ArcSwapOption;

#[derive(Default)]
pub struct Trouble(ArcSwapOption<String>);

impl Trouble {
    pub fn set(&self, problem: String) {
        if self.get().as_ref() != Some(&problem) {
            tracing::error!("{problem}");
            self.0.store(Some(problem.into()));
        }
    }

    pub fn clear(&self) {
        self.0.store(None);
    }

    pub fn get(&self) -> Option<String> {
        self.0.load().as_deref().cloned()
    }
}
