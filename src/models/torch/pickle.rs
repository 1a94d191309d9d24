//! Reads a Python pickle as inert data. Nothing in it is imported or called.
//!
//! Values refer to each other by index, so shared or circular ones cost nothing extra. candle's parser copies
//! them instead, which a small file can turn into gigabytes, and it lacks Python 2's opcodes.

use std::collections::HashMap;
use std::io::{BufRead, Read};

use crate::base::{Error, Result};
use crate::fail;

/// A checkpoint's structure takes kilobytes; its tensors are stored outside the pickle.
const MOST_BYTES: u64 = 32 << 20;
const MOST_VALUES: usize = 2_000_000;

pub type Id = usize;

#[derive(Debug)]
pub enum Value {
    Int(i64),
    Text(String),
    /// A class or function, by its name without the module.
    Global(String),
    /// A tuple, list or set.
    Items(Vec<Id>),
    /// A dict, or what calling `maker` would give. An `OrderedDict` is a call that is then filled.
    Object {
        maker: Option<(Id, Id)>,
        entries: Vec<(Id, Id)>,
    },
    /// A reference to data outside the pickle.
    Persistent(Id),
    Other,
}

pub struct Pickle {
    pub values: Vec<Value>,
    pub root: Id,
}

struct Machine<R> {
    input: R,
    values: Vec<Value>,
    stack: Vec<Id>,
    marks: Vec<usize>,
    memo: HashMap<u64, Id>,
}

fn damaged() -> Error {
    Error::Failed("the checkpoint is damaged or cut short".into())
}

impl Pickle {
    /// Reads one pickle, and leaves `input` just after it.
    pub fn read(input: impl BufRead) -> Result<Self> {
        let mut machine = Machine {
            input: input.take(MOST_BYTES),
            values: Vec::new(),
            stack: Vec::new(),
            marks: Vec::new(),
            memo: HashMap::new(),
        };
        while machine.step()? {
            if machine.values.len() + machine.stack.len() + machine.marks.len() > MOST_VALUES {
                fail!("the checkpoint holds more than {MOST_VALUES} Python objects");
            }
        }
        Ok(Self { root: machine.pop()?, values: machine.values })
    }

    pub fn items(&self, id: Id) -> &[Id] {
        if let Value::Items(items) = &self.values[id] { items } else { &[] }
    }

    pub fn text(&self, id: Id) -> Option<&str> {
        if let Value::Text(text) | Value::Global(text) = &self.values[id] { Some(text) } else { None }
    }

    pub fn count(&self, id: Id) -> Option<usize> {
        if let Value::Int(value) = self.values[id] { value.try_into().ok() } else { None }
    }

    /// The entries of a dict whose keys are text.
    pub fn entries(&self, id: Id) -> impl Iterator<Item = (&str, Id)> {
        let entries = if let Value::Object { entries, .. } = &self.values[id] { entries.as_slice() } else { &[] };
        entries.iter().filter_map(|&(key, value)| Some((self.text(key)?, value)))
    }

    /// The name and arguments of a call.
    pub fn call(&self, id: Id) -> Option<(&str, &[Id])> {
        let Value::Object { maker: Some((function, arguments)), .. } = self.values[id] else { return None };
        Some((self.text(function)?, self.items(arguments)))
    }
}

impl<R: BufRead> Machine<R> {
    fn bytes(&mut self, count: u64) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.input.by_ref().take(count).read_to_end(&mut bytes)?;
        if bytes.len() as u64 == count { Ok(bytes) } else { Err(damaged()) }
    }

    fn unsigned(&mut self, size: u64) -> Result<u64> {
        Ok(self.bytes(size)?.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)))
    }

    /// Bytes that follow their own length, itself of `size` bytes.
    fn counted(&mut self, size: u64) -> Result<Vec<u8>> {
        let count = self.unsigned(size)?;
        self.bytes(count)
    }

    fn line(&mut self) -> Result<String> {
        let mut line = String::new();
        self.input.read_line(&mut line).map_err(|_| damaged())?;
        Ok(line.trim_end().into())
    }

    fn pop(&mut self) -> Result<Id> {
        self.stack.pop().ok_or_else(damaged)
    }

    fn top(&self) -> Result<Id> {
        self.stack.last().copied().ok_or_else(damaged)
    }

    /// The last `count` values, or with `None` those since the last mark.
    fn take(&mut self, count: Option<usize>) -> Result<Vec<Id>> {
        let start = count.map_or_else(|| self.marks.pop(), |count| self.stack.len().checked_sub(count));
        Ok(self.stack.split_off(start.filter(|&start| start <= self.stack.len()).ok_or_else(damaged)?))
    }

    /// Moves values into the list or dict below them.
    fn fill(&mut self, count: Option<usize>) -> Result<()> {
        let (added, target) = (self.take(count)?, self.top()?);
        match &mut self.values[target] {
            Value::Items(items) => items.extend(added),
            Value::Object { entries, .. } => {
                entries.extend(added.as_chunks().0.iter().map(|&[key, value]| (key, value)))
            }
            _ => return Err(damaged()),
        }
        Ok(())
    }

    /// Runs one opcode of protocols 2 to 5, and says whether more follow.
    fn step(&mut self) -> Result<bool> {
        let text = |bytes: Vec<u8>| Value::Text(String::from_utf8_lossy(&bytes).into());
        let opcode = self.unsigned(1)? as u8;
        let value = match opcode {
            b'.' => return Ok(false),
            b'K' => Value::Int(self.unsigned(1)? as i64),
            b'M' => Value::Int(self.unsigned(2)? as i64),
            b'J' => Value::Int((self.unsigned(4)? as i32).into()),
            0x8a | 0x8b => match self.counted(if opcode == 0x8a { 1 } else { 4 })? {
                bytes if bytes.len() > 8 => Value::Other,
                bytes => {
                    let sign = -i64::from(bytes.last().is_some_and(|byte| byte & 0x80 != 0));
                    Value::Int(bytes.iter().rev().fold(sign, |value, &byte| value << 8 | i64::from(byte)))
                }
            },
            b'N' | 0x88 | 0x89 => Value::Other,
            b'G' => self.bytes(8).map(|_| Value::Other)?,
            b'I' | b'L' => self.line()?.trim_end_matches('L').parse().map_or(Value::Other, Value::Int),
            b'U' | b'C' | 0x8c => text(self.counted(1)?),
            b'X' | b'T' | b'B' => text(self.counted(4)?),
            0x8d | 0x8e | 0x96 => text(self.counted(8)?),
            b'c' => Value::Global(self.line().and_then(|_module| self.line())?),
            0x93 => {
                let name = self.take(Some(2))?[1];
                if let Value::Text(name) = &self.values[name] {
                    Value::Global(name.chars().take(100).collect())
                } else {
                    Value::Other
                }
            }
            b')' | b']' | 0x8f => Value::Items(Vec::new()),
            b't' | b'l' | 0x91 => Value::Items(self.take(None)?),
            0x85..=0x87 => Value::Items(self.take(Some(usize::from(opcode - 0x84)))?),
            b'}' => Value::Object { maker: None, entries: Vec::new() },
            b'R' | 0x81 | 0x92 => {
                let parts = self.take(Some(if opcode == 0x92 { 3 } else { 2 }))?;
                Value::Object { maker: Some((parts[0], parts[1])), entries: Vec::new() }
            }
            b'o' => self.take(None).map(|_| Value::Other)?,
            b'Q' => Value::Persistent(self.pop()?),
            _ => return self.rearrange(opcode).map(|()| true),
        };
        self.stack.push(self.values.len());
        self.values.push(value);
        Ok(true)
    }

    /// The opcodes that make no value.
    fn rearrange(&mut self, opcode: u8) -> Result<()> {
        match opcode {
            0x80 => drop(self.bytes(1)?),
            0x95 => drop(self.bytes(8)?),
            b'(' => self.marks.push(self.stack.len()),
            // An object's state, which `BUILD` would set, is not needed.
            b'0' | b'b' => drop(self.pop()?),
            b'1' => drop(self.take(None)?),
            b'a' => self.fill(Some(1))?,
            b's' => self.fill(Some(2))?,
            b'e' | b'u' | 0x90 => self.fill(None)?,
            b'q' | b'r' | 0x94 => {
                let key = if opcode == 0x94 {
                    self.memo.len() as u64
                } else {
                    self.unsigned(if opcode == b'q' { 1 } else { 4 })?
                };
                self.memo.insert(key, self.top()?);
            }
            b'h' | b'j' => {
                let key = self.unsigned(if opcode == b'h' { 1 } else { 4 })?;
                self.stack.push(*self.memo.get(&key).ok_or_else(damaged)?);
            }
            _ => fail!("the checkpoint is damaged: {opcode:#04x} is not an instruction that torch.save writes"),
        }
        Ok(())
    }
}
